// Tables and their pages.
import { classes, html } from "../lib/view.js";
import { Icon } from "./icon.js";

/** A column is `[heading, cell(row), classes]`. One of class `optional` is left out in a narrow window. */
export const Table = ({ columns, rows, keyOf }) => html`
  <div class="card table">
    <table>
      <thead><tr>${columns.map(([heading, , kind]) => html`<th scope="col" class=${kind}>${heading}</th>`)}</tr></thead>
      <tbody>
        ${rows.map((row) => html`
          <tr key=${keyOf(row)}>${columns.map(([, cell, kind]) => html`<td class=${kind}>${cell(row)}</td>`)}</tr>`)}
      </tbody>
    </table>
  </div>`;

/** A page is named by where it starts; `starts` are those that led here, and `next` is null on the last. */
export const Pager = ({ starts, next, onChange }) =>
  (starts.length > 0 || next !== null) && html`
    <nav class="pager" aria-label="Pages">
      <span>Page ${starts.length + 1}</span>
      <button class="button" disabled=${!starts.length} onClick=${() => onChange(starts.slice(0, -1))}>
        <${Icon} name="left" />Previous
      </button>
      <button class="button" disabled=${next === null} onClick=${() => onChange([...starts, next])}>
        Next<${Icon} name="right" />
      </button>
    </nav>`;

export const Facts = ({ facts, kind }) => html`
  <dl class=${classes("facts", kind)}>
    ${facts.filter(([, value]) => value).map(([name, value]) => html`<div key=${name}><dt>${name}</dt><dd>${value}</dd></div>`)}
  </dl>`;
