// A step's form. The server checks the answer, and its refusal names the field.
import { html, useId } from "../lib/view.js";

const typeOf = (field) => field.type ?? "string";
const asJson = (value) => (value === undefined ? "" : JSON.stringify(value));

function Control({ field, ...given }) {
  const initial = field.default ?? undefined;
  const options = field.type === "boolean" ? [["true", "Yes"], ["false", "No"]] : field.choices?.map((each) => [each, each]);
  if (options) {
    return html`
      <select ...${given}>
        ${initial === undefined && html`<option value="">Choose…</option>`}
        ${options.map(([value, label]) => html`<option value=${value} defaultSelected=${value === String(initial)}>${label}</option>`)}
      </select>`;
  }
  if (field.type === "json") return html`<textarea ...${given} class="mono" rows="3" defaultValue=${asJson(initial)} />`;
  if (field.type === "number") return html`<input ...${given} type="number" step="any" defaultValue=${asJson(initial)} />`;
  return html`<textarea ...${given} class="growing" rows="1" defaultValue=${initial ?? ""} />`;
}

function Field({ name, field }) {
  const id = useId();
  const isRequired = !("default" in field);
  return html`
    <div class="field">
      <label for=${id}>${name}${!isRequired && html` <span class="muted">optional</span>`}</label>
      <${Control} field=${field} id=${id} name="field:${name}" required=${isRequired} aria-describedby="${id}-about" />
      <small id="${id}-about">${field.description ?? (field.type === "json" && "As JSON")}</small>
    </div>`;
}

export const Fields = ({ form }) => html`
  <div class="fields">${Object.entries(form).map(([name, field]) => html`<${Field} key=${name} name=${name} field=${field} />`)}</div>`;

function written(name, field, text) {
  if (typeOf(field) === "string") return JSON.stringify(text);
  // A whole number goes as it was typed, so that no digit of a long one is lost.
  if (field.type === "number") return /^-?[1-9]\d*$/.test(text) ? text : JSON.stringify(Number(text));
  try {
    JSON.parse(text);
  } catch (error) {
    throw new Error(`The field “${name}” is not JSON: ${error.message}`);
  }
  return text;
}

/** The answer's text. An empty field takes its default, unless it is a text that was cleared. */
export function answerOf(form, element) {
  const pairs = Object.entries(form).map(([name, field]) => {
    const text = element.elements[`field:${name}`].value;
    const isCleared = typeOf(field) === "string" && !field.choices && field.default;
    return `${JSON.stringify(name)}: ${text || isCleared ? written(name, field, text) : JSON.stringify(field.default)}`;
  });
  return `{${pairs.join(", ")}}`;
}
