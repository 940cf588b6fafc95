// The project's runs, newest first.
import { duration, runSeconds } from "../lib/format.js";
import { LIVE, useOperation } from "../lib/live.js";
import { here, replace, runLink } from "../lib/route.js";
import { html, useRef, useState } from "../lib/view.js";
import { Icon } from "../parts/icon.js";
import { Empty, Loaded, Moment } from "../parts/notices.js";
import { Page } from "../parts/page.js";
import { Badge, stateName } from "../parts/state.js";
import { Pager, Table } from "../parts/table.js";
import { Ask } from "../parts/talking.js";

const STATES = ["RUNNING", "BLOCKED", "FAILED", "COMPLETED", "CANCELLED"];
const TYPING_MS = 200;

const COLUMNS = [
  ["Run", (run) => html`
    <a class="crumb row-link" data-row href=${runLink(run.id)}>
      ${run.name && html`<strong>${run.name}</strong>`}<span class="mono">${run.id}</span>
    </a>`],
  ["State", ({ state, undriven }) =>
    undriven && state === "RUNNING" ? html`<${Badge} state="BLOCKED">Not driven<//>` : html`<${Badge} state=${state} />`],
  ["Started", (run) => html`<${Moment} at=${run.created_at} />`, "optional muted"],
  ["Duration", (run) => duration(runSeconds(run)), "number muted"],
];

function List({ state, search }) {
  const [starts, setStarts] = useState([]);
  const loaded = useOperation("run/list", { limit: 50, cursor: starts.at(-1), state, search }, 2 * LIVE);
  const nothing = (next) =>
    state || search
      ? html`<${Empty} icon="search" title="No run matches">${next && html`<p>Older runs are on the next page.</p>`}<//>`
      : html`<${Empty} icon="runs" title="No runs yet"><p>Start one with <code>waybill submit plan.yaml</code>.</p><//>`;
  return html`
    <${Loaded} from=${loaded}>${({ runs, next }) => html`
      ${runs.length ? html`<${Table} columns=${COLUMNS} rows=${runs} keyOf=${(run) => run.id} />` : nothing(next)}
      <${Pager} starts=${starts} next=${next} onChange=${setStarts} />`}
    <//>`;
}

export function Runs({ query }) {
  const state = STATES.find((each) => each.toLowerCase() === query.state);
  const timer = useRef();
  function onInput({ target }) {
    clearTimeout(timer.current);
    timer.current = setTimeout(() => target.isConnected && replace(here({ search: target.value.trim() })), TYPING_MS);
  }
  return html`
    <${Page} title="Runs" about="Newest first" action=${html`<${Ask} />`}>
      <div class="toolbar">
        <nav class="filters" aria-label="Filter by state">
          ${[undefined, ...STATES].map((each) => html`
            <a href=${here({ state: each?.toLowerCase() })} aria-current=${each === state ? "true" : null}>${each ? stateName(each) : "All"}</a>`)}
        </nav>
        <label class="search">
          <${Icon} name="search" />
          <input type="search" aria-label="Search runs" placeholder="Name or id" maxlength="200" defaultValue=${query.search} onInput=${onInput} />
        </label>
      </div>
      <${List} key="${state} ${query.search}" state=${state} search=${query.search} />
    <//>`;
}
