// Every check's verdict in a run.
import { here } from "../lib/route.js";
import { html } from "../lib/view.js";
import { Checks } from "../parts/findings.js";
import { Empty, Loaded } from "../parts/notices.js";
import { Badge, stepLabel } from "../parts/state.js";
import { useStepPages } from "./steps.js";

const Checked = ({ step }) => html`
  <article class="card question">
    <header>
      <a class="crumb" data-row href=${here({ step: step.id })}>${step.title && html`<strong>${step.title}</strong>`}<span class="mono">${step.id}</span></a>
      <span class="deadline"><${Badge} state=${step.state}>${stepLabel(step)}<//></span>
    </header>
    <${Checks} checks=${step.checks} />
  </article>`;

export function Evidence({ run, every }) {
  const [loaded, pager] = useStepPages({ run_id: run.id, which: "all", having: "evidence" }, every);
  return html`
    <${Loaded} from=${loaded}>${({ steps }) =>
      steps.length
        ? steps.map((step) => html`<${Checked} key=${step.id} step=${step} />`)
        : html`
          <${Empty} icon="shield" title="Nothing has been checked">
            <p>A step becomes verified when the checks under its <code>accept</code> pass. Until then it is only done.</p>
          <//>`}
    <//>
    ${pager}`;
}
