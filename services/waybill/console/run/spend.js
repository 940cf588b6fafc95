// What a run has used, against its budget and step by step.
import { amount, count, money } from "../lib/format.js";
import { here } from "../lib/route.js";
import { html } from "../lib/view.js";
import { Empty, Loaded, Section } from "../parts/notices.js";
import { Facts, Table } from "../parts/table.js";
import { useStepPages } from "./steps.js";

const UNITS = { cost_usd: "Cost", tokens: "Tokens", calls: "Calls", steps: "Steps sent", timeout: "Time", concurrency: "At once" };

const Meter = ({ share, tone }) =>
  html`<span class="bar"><span class="tone-${tone}" style=${{ width: `${Math.min(100, 100 * share)}%` }} /></span>`;

function allowance(unit, { limit, used }) {
  if (used === null) return html`${amount(unit, limit)} <small>at most</small>`;
  const tone = used >= limit ? "bad" : used > 0.8 * limit ? "warn" : "busy";
  return html`${amount(unit, used)} <small>of ${amount(unit, limit)}</small><${Meter} share=${used / limit} tone=${tone} />`;
}

export const Budget = ({ budget, usage = {} }) => html`
  <${Facts} kind="tiles" facts=${Object.entries(UNITS).map(([unit, name]) => [
    name,
    budget[unit] ? allowance(unit, budget[unit]) : usage[unit] && amount(unit, usage[unit]),
  ])} />`;

function ByStep({ run, every }) {
  const [loaded, pager] = useStepPages({ run_id: run.id, having: "usage" }, every, 100);
  const unit = Object.keys(UNITS).find((each) => run.usage[each]);
  const used = (step) => step.usage[unit] ?? 0;
  const figure = (name, write) => (step) => (step.usage[name] ? write(step.usage[name]) : html`<span class="faint">–</span>`);
  const columns = [
    ["Step", (step) => html`<a class="mono row-link" data-row href=${here({ step: step.id })}>${step.id}</a>`],
    ["Agent", (step) => step.agent ?? html`<span class="muted">for each</span>`, "optional"],
    ["Share", (step) => html`<${Meter} share=${used(step) / run.usage[unit]} tone="busy" />`, "optional third"],
    ["Calls", figure("calls", count), "number optional"],
    ["Tokens", figure("tokens", count), "number"],
    ["Cost", figure("cost_usd", money), "number"],
  ];
  return html`
    <${Loaded} from=${loaded}>${({ steps }) => html`
      <${Table} columns=${columns} rows=${steps.toSorted((one, other) => used(other) - used(one))} keyOf=${(step) => step.id} />`}
    <//>
    ${pager}`;
}

export function Spend({ run, every }) {
  const hasUsed = Object.keys(run.usage).length > 0;
  if (!hasUsed && !Object.keys(run.budget).length) {
    return html`<${Empty} icon="coin" title="Nothing has been spent"><p>No agent of this run has reported tokens, calls or cost.</p><//>`;
  }
  return html`
    <${Budget} budget=${run.budget} usage=${run.usage} />
    ${hasUsed && html`<${Section} title="By step"><${ByStep} run=${run} every=${every} /><//>`}`;
}
