// The ledger of a run, or of one of its steps, and a check that it adds up to the stored state.
import { call } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { useOperation } from "../lib/live.js";
import { here } from "../lib/route.js";
import { html, useState } from "../lib/view.js";
import { Button, useAction } from "../parts/action.js";
import { Icon } from "../parts/icon.js";
import { Loaded, Notice, Problem } from "../parts/notices.js";
import { Badge } from "../parts/state.js";
import { Pager } from "../parts/table.js";
import { Data } from "../parts/value.js";

const CLOCK = new Intl.DateTimeFormat("en-GB", { hour: "2-digit", minute: "2-digit", second: "2-digit", fractionalSecondDigits: 3 });

function Receipt({ receipt }) {
  const [isOpen, setOpen] = useState(false);
  const { seq, at, step_id, kind, state, actor } = receipt;
  return html`
    <li>
      <button class="receipt" data-row aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
        <span class="faint number">${seq}</span>
        <time class="muted optional" datetime=${at} title=${at}>${CLOCK.format(new Date(at))}</time>
        <span class="mono clip">${step_id ?? html`<span class="muted">the run</span>`}</span>
        <span class="clip">${kind.replaceAll("_", " ")}</span>
        <span>${state && html`<${Badge} state=${state} />`}</span>
        <span class="muted clip optional">${actor}</span>
      </button>
      ${isOpen && html`<${Data} data=${receipt} />`}
    </li>`;
}

function Pages({ run, stepId, every }) {
  const [starts, setStarts] = useState([]);
  const loaded = useOperation("run/receipts", { run_id: run.id, step_id: stepId, after: starts.at(-1) ?? 0 }, every);
  return html`
    <${Loaded} from=${loaded}>${({ receipts, more }) => html`
      <ol class="card receipts">${receipts.map((receipt) => html`<${Receipt} key=${receipt.seq} receipt=${receipt} />`)}</ol>
      <${Pager} starts=${starts} next=${more ? receipts.at(-1).seq : null} onChange=${setStarts} />`}
    <//>`;
}

const Replayed = ({ replayed: { equal, receipts, differences } }) =>
  equal
    ? html`<${Notice} tone="good" icon="shield" role="status">The chain of ${plural(receipts, "receipt")} is whole, and adds up to the stored state.<//>`
    : html`<${Notice} tone="bad" role="alert"><p class="wording">${differences.slice(0, 20).join("\n")}</p><//>`;

export function Receipts({ run, every, query }) {
  const action = useAction();
  const [replayed, setReplayed] = useState(null);
  const replay = () => action.run(async () => setReplayed(await call("replay", { run_id: run.id })));
  return html`
    <div class="toolbar">
      ${query.of
        ? html`<a class="button" href=${here({ of: null })} title="Show those of all steps">Only <span class="mono">${query.of}</span><${Icon} name="close" /></a>`
        : html`<span class="muted">${count(run.seq)} receipts, each chained to the one before by its hash</span>`}
      <${Button} icon="shield" action=${action} onClick=${replay}>Verify the chain<//>
    </div>
    <${Problem} error=${action.error} />
    ${replayed && html`<${Replayed} replayed=${replayed} />`}
    <${Pages} key=${query.of} run=${run} stepId=${query.of} every=${every} />`;
}
