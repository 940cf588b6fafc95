// A run's name, state and figures, and the buttons that steer it.
import { count, duration, hasEnded, money, runSeconds } from "../lib/format.js";
import { link } from "../lib/route.js";
import { html } from "../lib/view.js";
import { Copy } from "../parts/action.js";
import { Icon } from "../parts/icon.js";
import { Moment } from "../parts/notices.js";
import { Badge, finishedOf, TallyBar } from "../parts/state.js";
import { Facts } from "../parts/table.js";
import { Cancel, Retry } from "./steering.js";

function Progress({ boxes }) {
  const tally = {};
  for (const box of boxes) for (const [state, number] of Object.entries(box.tally)) tally[state] = (tally[state] ?? 0) + number;
  const total = boxes.reduce((sum, box) => sum + box.total, 0);
  return html`<span class="progress">${count(finishedOf(tally))} of ${count(total)}<${TallyBar} tally=${tally} total=${total} /></span>`;
}

export const Heading = ({ run }) => html`
  <header class="run-head">
    <nav class="crumbs" aria-label="Breadcrumb">
      <a href=${link(["runs"])}>Runs</a><${Icon} name="right" /><span class="mono clip">${run.id}</span>
      <${Copy} text=${run.id} label="Copy the run's id" />
    </nav>
    <div class="run-title">
      <h1 class="clip">${run.name ?? run.id}</h1>
      <${Badge} state=${run.state}>${run.stopping ? "Stopping" : undefined}<//>
      <div class="answers">
        ${["FAILED", "CANCELLED"].includes(run.state) && html`<${Retry} runId=${run.id} />`}
        ${!hasEnded(run) && html`<${Cancel} runId=${run.id} />`}
      </div>
    </div>
    ${run.goal && html`<p class="muted goal">${run.goal}</p>`}
    <${Facts} kind="inline" facts=${[
      ["Steps", html`<${Progress} boxes=${run.boxes} />`],
      ["Started", html`<${Moment} at=${run.created_at} />`],
      ["Duration", duration(runSeconds(run))],
      ["Cost", run.usage.cost_usd && money(run.usage.cost_usd)],
      ["Tokens", run.usage.tokens && count(run.usage.tokens)],
      ["Plan", run.version > 1 && `Version ${run.version}`],
    ]} />
  </header>`;
