// A step or run that will not move by itself, and why.
import { count, firstLine } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Icon } from "./icon.js";
import { Prose } from "./notices.js";
import { StepCrumb } from "./question.js";

export const StuckList = ({ stuck }) => html`
  <ul class="card rows">
    ${stuck.map(({ run_id, run_name, step_id, reason, error, alike }) => html`
      <li key="${run_id}/${step_id}" data-row tabindex="-1">
        <span class="state-icon tone-warn"><${Icon} name="warning" /></span>
        <div class="grow">
          <${StepCrumb} runId=${run_id} runName=${run_name} stepId=${step_id} />
          <p><${Prose} text=${reason} /></p>
          ${error && html`<p class="mono muted clip">${firstLine(error)}</p>`}
        </div>
        ${alike > 1 && html`<span class="tag">${count(alike - 1)} more like it</span>`}
      </li>`)}
  </ul>`;
