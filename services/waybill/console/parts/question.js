// A question for a person, with all that they need to answer it.
import { parseKeeping } from "../lib/api.js";
import { runLink } from "../lib/route.js";
import { html, useRef } from "../lib/view.js";
import { AnswerAll, Answers } from "./answers.js";
import { Change } from "./diff.js";
import { Findings } from "./findings.js";
import { Icon } from "./icon.js";
import { kindOf } from "./kinds.js";
import { Moment } from "./notices.js";
import { Text } from "./value.js";

const FALLBACKS = { fail: "Fails", skip: "Is skipped", defaults: "Takes the defaults" };

export const StepCrumb = ({ runId, runName, stepId }) => html`
  <a class="crumb" href=${runLink(runId, stepId)}>
    ${runName && html`<strong>${runName}</strong>`}<span class="mono">${runId}${stepId && !stepId.startsWith(":") && ` / ${stepId}`}</span>
  </a>`;

/** Only if that changes nothing but spaces: a key that is given twice must not be hidden. */
function indented(text) {
  try {
    const data = parseKeeping(text, () => true);
    return JSON.stringify(data) === text ? JSON.stringify(data, null, 2) : text;
  } catch {
    return text;
  }
}

/** Prose stays prose. A traceback, or the JSON that ends the text, is set as code. */
function Wording({ text }) {
  const [, lead = text, rest] = /^([^]*?)(?:(?<=\n)(?=Traceback)|(?<=^|\nInput: |pass\? )(?=[{[]))([^]+)$/.exec(text) ?? [];
  const isTraceback = rest?.startsWith("Traceback");
  return html`
    ${lead && html`<p class="wording">${lead.trimEnd()}</p>`}
    ${rest && html`<${Text} text=${indented(rest)} isJson=${!isTraceback} kind=${isTraceback && "short"} />`}`;
}

export function Question({ asked, isInPanel }) {
  const { run_id: runId, question, findings = [] } = asked;
  const { name, icon, tone } = kindOf(question);
  return html`
    <article class="card question" data-row tabindex="-1" aria-label="${name}: ${runId} ${question.step_id}">
      <header>
        <span class="badge tone-${tone}"><${Icon} name=${icon} />${name}</span>
        ${!isInPanel && html`<${StepCrumb} runId=${runId} runName=${asked.run_name} stepId=${question.step_id} />`}
        <span class="muted deadline">${FALLBACKS[question.fallback]} <${Moment} at=${question.expires_at} /></span>
      </header>
      ${asked.title && html`<h3>${asked.title}</h3>`}
      <${Wording} text=${question.text} />
      <${Findings} findings=${findings} />
      ${question.changes?.map((change) => html`<${Change} key=${change.commit} change=${change} />`)}
      <${Answers} runId=${runId} question=${question} />
      ${question.kind === "decision" && asked.beneath > 1 && html`
        <${AnswerAll} runId=${runId} fanOut=${asked.fan_out} total=${asked.beneath} />`}
    </article>`;
}

/** New questions go last, so that none slips in under a pointer that is about to click. */
export function Questions({ questions }) {
  const places = useRef(new Map()).current;
  const keyOf = ({ run_id, question }) => `${run_id}/${question.step_id} ${question.subject}`;
  for (const key of questions.map(keyOf)) places.set(key, places.get(key) ?? places.size);
  const inOrder = questions.toSorted((one, other) => places.get(keyOf(one)) - places.get(keyOf(other)));
  return inOrder.map((asked) => html`<${Question} key=${keyOf(asked)} asked=${asked} />`);
}
