// A paged list of steps: a for_each's items, an item's members, a step's helpers, or a folded box.
import { count } from "../lib/format.js";
import { useOperation } from "../lib/live.js";
import { here } from "../lib/route.js";
import { html, useState } from "../lib/view.js";
import { Loaded } from "../parts/notices.js";
import { inOrder, StateIcon, stateName, toneOf } from "../parts/state.js";
import { Pager } from "../parts/table.js";
import { news, stateOf } from "./box.js";

export function useStepPages(input, every, limit = 25) {
  const [starts, setStarts] = useState([]);
  const offset = starts.at(-1) ?? 0;
  const loaded = useOperation("run/members", { ...input, offset, limit }, every);
  const pager = html`<${Pager} starts=${starts} next=${loaded.data?.more ? offset + limit : null} onChange=${setStarts} />`;
  return [loaded, pager];
}

function Page({ input, every }) {
  const [loaded, pager] = useStepPages(input, every);
  const row = (step) => html`
    <li key=${step.id}>
      <a data-row href=${here({ step: step.id })}>
        <${StateIcon} state=${stateOf({ step, asking: loaded.data.asking[step.id] })} /><span class="mono">${step.id}</span>
        ${input.which !== "items" && html`<span class="tag">${step.agent ?? "for each"}</span>`}
        <span class="muted clip">${news(step, loaded.data.asking[step.id])}</span>
      </a>
    </li>`;
  return html`
    <${Loaded} from=${loaded}>${({ steps }) =>
      steps.length ? html`<ul class="card steps">${steps.map(row)}</ul>` : html`<p class="card none">There are none now.</p>`}
    <//>
    ${pager}`;
}

export function StepList({ input, tally, every }) {
  const [state, setState] = useState(null);
  return html`
    ${tally && html`
      <div class="filters" role="group" aria-label="Filter by state">
        <button aria-pressed=${!state} onClick=${() => setState(null)}>All</button>
        ${inOrder(tally).map(([each, number]) => html`
          <button key=${each} aria-pressed=${each === state} onClick=${() => setState(each)}>
            <span class="dot ${toneOf(each)}" />${stateName(each)} <span class="muted">${count(number)}</span>
          </button>`)}
      </div>`}
    <${Page} key=${state} input=${{ ...input, state }} every=${every} />`;
}
