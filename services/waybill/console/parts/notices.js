// What is shown in place of data, or beside it: nothing yet, nothing at all, or trouble.
import { capital, relative, secondsOf } from "../lib/format.js";
import { refresh } from "../lib/live.js";
import { html } from "../lib/view.js";
import { Icon } from "./icon.js";

const MARKED = /(`[^`\n]+`|(?<= )\d{4}-\d\d-\d\dT\d\d:\d\d:\d\dZ)/;

const marked = (part) =>
  part.startsWith("`")
    ? html`<code>${part.slice(1, -1)}</code>`
    : html`<time title=${part}>${new Date(part).toLocaleString([], { dateStyle: "medium", timeStyle: "medium" })}</time>`;

/** The server's messages have commands between backticks, and times in UTC. */
export const Prose = ({ text }) =>
  capital(text).split(MARKED).map((part, place) => (place % 2 ? marked(part) : html`<span>${part}</span>`));

export const Empty = ({ icon, title, tone = "idle", children }) => html`
  <div class="empty">
    <span class="empty-icon tone-${tone}"><${Icon} name=${icon} /></span>
    <h2>${title}</h2>
    ${children}
  </div>`;

export const Notice = ({ tone, icon = "warning", role, children }) => html`
  <div class="notice tone-${tone}" role=${role}><${Icon} name=${icon} /><div>${children}</div></div>`;

export const Problem = ({ error }) =>
  error && html`<${Notice} tone="bad" role="alert"><${Prose} text=${error.message} /><//>`;

const TITLES = { 403: "Not allowed", 404: "Not found" };

/** Its child is a function of the data. */
export function Loaded({ from: { data, error }, children: show }) {
  if (data !== undefined) return show(data);
  if (!error) return html`<div class="skeleton" role="status" aria-label="Loading"><i /><i /><i /></div>`;
  return html`
    <${Empty} icon="warning" tone="bad" title=${TITLES[error.status] ?? "This could not be loaded"}>
      <p role="alert"><${Prose} text=${error.message} /></p>
      <button class="button" onClick=${refresh}>Try again</button>
    <//>`;
}

export function Moment({ at }) {
  const date = new Date(secondsOf(at) * 1000);
  return html`<time datetime=${date.toISOString()} title=${date.toLocaleString()}>${relative(at)}</time>`;
}

export const Section = ({ title, total, aside, children }) => html`
  <section class="section" aria-label=${title}>
    <header><h2>${title}</h2>${total > 0 && html`<span class="count">${total}</span>`}${aside}</header>
    ${children}
  </section>`;
