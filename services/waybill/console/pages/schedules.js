// Schedules, with their next tick and their last run.
import { call } from "../lib/api.js";
import { CALM, useOperation } from "../lib/live.js";
import { runLink } from "../lib/route.js";
import { html } from "../lib/view.js";
import { Button, useAction } from "../parts/action.js";
import { Empty, Loaded, Moment, Notice, Problem, Prose } from "../parts/notices.js";
import { Page } from "../parts/page.js";
import { Badge } from "../parts/state.js";
import { Table } from "../parts/table.js";

function Pause({ schedule: { name, paused } }) {
  const action = useAction();
  const [operation, told] = paused ? ["schedule/resume", "Resumed"] : ["schedule/pause", "Paused"];
  const toggle = () => action.run(() => call(operation, { name }).then(() => `${told} ${name}`));
  return html`
    <${Button} needs="admin" action=${action} onClick=${toggle}>${paused ? "Resume" : "Pause"}<//>
    <${Problem} error=${action.error} />`;
}

const name = (schedule) => html`
  <strong>${schedule.name}</strong>
  ${schedule.warnings.map((text) => html`<${Notice} tone="warn"><${Prose} text=${text} /><//>`)}`;

const next = ({ paused, scheduled }) =>
  paused ? html`<${Badge} state="BLOCKED">Paused<//>` : scheduled && html`<${Moment} at=${scheduled} />`;

const last = ({ runs: [run] }) =>
  run?.state ? html`<a data-row href=${runLink(run.id)}><${Badge} state=${run.state} /></a>` : html`<span class="faint">None</span>`;

const COLUMNS = [
  ["Schedule", name],
  ["When", ({ cron, timezone }) => html`<code>${cron}</code> <span class="muted">${timezone}</span>`, "optional"],
  ["Next", next],
  ["Last run", last, "optional"],
  ["Action", (schedule) => html`<${Pause} schedule=${schedule} />`, "number"],
];

export const Schedules = () => html`
  <${Page} title="Schedules" about="Plans that run by the clock">
    <${Loaded} from=${useOperation("schedule/list", {}, CALM)}>${({ schedules }) =>
      schedules.length
        ? html`<${Table} columns=${COLUMNS} rows=${schedules} keyOf=${(schedule) => schedule.name} />`
        : html`<${Empty} icon="clock" title="No schedules"><p>Add one with <code>waybill schedule add</code>.</p><//>`}
    <//>
  <//>`;
