// Agents, workers and holds.
import { count, plural, splitTask } from "../lib/format.js";
import { LIVE, useOperation } from "../lib/live.js";
import { runLink } from "../lib/route.js";
import { html } from "../lib/view.js";
import { Loaded, Notice, Prose, Section } from "../parts/notices.js";
import { Page } from "../parts/page.js";
import { StateIcon, TallyBar } from "../parts/state.js";
import { Facts, Table } from "../parts/table.js";

const HOLDS = { paths: "Write scope", branch: "Branch", key: "Key", agent: "Agent limit", concurrency: "Concurrency" };

const number = (value) => (value ? count(value) : html`<span class="faint">0</span>`);
const sum = (rows, field) => rows.reduce((total, row) => total + row[field], 0);
const loadOf = ({ queued, mailed, running }) => queued + mailed + running;
const TaskLink = ({ task }) => html`<a class="mono" data-row href=${runLink(...splitTask(task))}>${task}</a>`;

function Agents({ agents }) {
  const busiest = Math.max(1, ...agents.map(loadOf));
  const load = ({ queued, mailed, running }) =>
    queued + mailed + running > 0 && html`<${TallyBar} tally=${{ WORKING: running, REQUESTED: mailed + queued }} total=${busiest} />`;
  const isIdle = (agent) => !loadOf(agent) && !agent.warning;
  const name = (agent) => html`
    <strong>${agent.name}</strong>${agent.warning && html`<${Notice} tone="warn"><${Prose} text=${agent.warning} /><//>`}`;
  return html`
    <${Table} rows=${agents.toSorted((one, other) => isIdle(one) - isIdle(other))} keyOf=${(agent) => agent.name} columns=${[
      ["Agent", name],
      ["Load", load, "optional third"],
      ["Running", (agent) => number(agent.running), "number"],
      ["Mailbox", (agent) => number(agent.mailed), "number"],
      ["Backlog", (agent) => number(agent.queued), "number"],
      ["Workers", (agent) => number(agent.workers.length), "number optional"],
    ]} />`;
}

const Worker = ({ worker }) => html`
  <article class="card worker">
    <header>
      <span class="dot ${worker.attempts ? "tone-busy" : "tone-good"}" />
      <h3 class="mono clip">${worker.id}</h3>
      <span class="muted">${worker.attempts ? plural(worker.attempts, "attempt") : "Idle"}</span>
    </header>
    <p class="tags">${worker.agents.map((agent) => html`<span class="tag">${agent}</span>`)}</p>
    ${worker.work.map(({ task_id, agent, progress }) => html`
      <p key=${task_id} class="work">
        <${StateIcon} state="WORKING" /><${TaskLink} task=${task_id} /><span class="muted clip">${progress ?? agent}</span>
      </p>`)}
  </article>`;

function Holds({ holds }) {
  const holders = (hold) => html`
    <span class="tags">
      ${hold.holders.slice(0, 4).map((task) => html`<${TaskLink} task=${task} />`)}
      ${hold.held > 4 && html`<span class="muted">and ${count(hold.held - 4)} more</span>`}
    </span>`;
  return html`
    <${Table} rows=${holds} keyOf=${({ kind, what, repo }) => `${kind} ${repo} ${what}`} columns=${[
      ["Kind", (hold) => html`<span class="tag">${HOLDS[hold.kind] ?? `Budget: ${hold.kind}`}</span>`, "optional"],
      ["What", ({ what, repo }) => html`<span class="mono">${what}</span>${repo && html` <span class="muted">in ${repo}</span>`}`],
      ["Held by", holders],
      ["Waiting", (hold) => number(hold.waiting), "number"],
    ]} />`;
}

const none = (text) => html`<p class="card none">${text}</p>`;

function Whole({ overview, fleet: { workers, holds } }) {
  const agents = Object.entries(overview.agents).map(([name, agent]) => ({ name, ...agent }));
  return html`
    <${Facts} kind="tiles" facts=${[
      ["Workers", count(workers.length)],
      ["Running", count(sum(agents, "running"))],
      ["In mailboxes", count(sum(agents, "mailed"))],
      ["In the backlog", count(sum(agents, "queued"))],
    ]} />
    <${Section} title="Agents" total=${agents.length}>
      ${agents.length ? html`<${Agents} agents=${agents} />` : none(html`No team is in force. Run <code>waybill team apply</code>.`)}
    <//>
    <${Section} title="Scopes, keys and limits" total=${holds.length}>
      ${holds.length ? html`<${Holds} holds=${holds} />` : none("Nothing is held.")}
    <//>
    <${Section} title="Workers" total=${workers.length}>
      ${workers.length
        ? html`<div class="grid">${workers.map((worker) => html`<${Worker} key=${worker.id} worker=${worker} />`)}</div>`
        : none(html`No worker is alive. Start one with <code>waybill worker</code>.`)}
    <//>`;
}

export function Fleet() {
  const overview = useOperation("overview", { limit: 1 }, 2 * LIVE);
  const fleet = useOperation("fleet", {}, 2 * LIVE);
  return html`
    <${Page} title="Fleet" about="Who does the work, and what it waits behind">
      <${Loaded} from=${overview.data ? fleet : overview}>${(data) => html`<${Whole} overview=${overview.data} fleet=${data} />`}<//>
    <//>`;
}
