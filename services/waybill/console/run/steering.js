// Cancelling and retrying, each after saying what it will do.
import { call } from "../lib/api.js";
import { count, plural } from "../lib/format.js";
import { ONCE, useOperation } from "../lib/live.js";
import { html, useState } from "../lib/view.js";
import { Button } from "../parts/action.js";
import { Dialog } from "../parts/dialog.js";
import { Loaded, Notice, Problem } from "../parts/notices.js";

const ACTIONS = { run: ["Runs", "busy"], maybe: ["May run", "sent"], keep: ["Kept", "good"], drop: ["Dropped", "off"] };
const MOST_LISTED = 30;

export function Cancel({ runId }) {
  const [isOpen, setOpen] = useState(false);
  const work = () => call("cancel", { run_id: runId }).then(() => `Cancelled ${runId}`);
  return html`
    <${Button} needs="submit" icon="cancelled" onClick=${() => setOpen(true)}>Cancel run<//>
    ${isOpen && html`
      <${Dialog} title="Cancel this run?" confirm=${{ label: "Cancel the run", kind: "danger", work }} onClose=${() => setOpen(false)}>
        <p>Running attempts are stopped, and effects that have a compensation are undone. Finished work is kept for a retry.</p>
      <//>`}`;
}

function Forecast({ forecast: { steps, concerns, stops, answered, left } }) {
  const prospects = Object.entries(steps);
  const warnings = [...concerns, ...Object.entries(left).map(([id, why]) => `${id} is not retried: ${why}`)];
  if (stops.length) warnings.push(`It stops the running attempts of ${stops.slice(0, MOST_LISTED).join(", ")}.`);
  return html`
    ${answered.length > 0 && html`<p>${plural(answered.length, "failed step")} will be tried again.</p>`}
    <ul class="forecast">
      ${prospects.slice(0, MOST_LISTED).map(([id, { action, why }]) => html`
        <li><span class="badge tone-${ACTIONS[action][1]}">${ACTIONS[action][0]}</span><span class="mono">${id}</span><span class="muted">${why}</span></li>`)}
    </ul>
    ${prospects.length > MOST_LISTED && html`<p class="muted">And ${count(prospects.length - MOST_LISTED)} more.</p>`}
    ${warnings.map((text) => html`<${Notice} tone="warn">${text}<//>`)}`;
}

function RetryDialog({ input, onClose }) {
  const forecast = useOperation("retry", { ...input, dry_run: true }, ONCE);
  const { version, concerns } = forecast.data ?? {};
  // With the version of the forecast, it is refused if the plan has changed since.
  const work = () => call("retry", { ...input, version, confirmed: concerns.length > 0 }).then(() => `Retrying ${input.run_id}`);
  return html`
    <${Dialog} title=${input.step_id ? `Run ${input.step_id} again?` : "Retry this run?"} onClose=${onClose}
      confirm=${forecast.data && { label: "Retry", kind: "primary", work }}>
      ${forecast.error
        ? html`<${Problem} error=${forecast.error} />`
        : html`<${Loaded} from=${forecast}>${(data) => html`<${Forecast} forecast=${data} />`}<//>`}
    <//>`;
}

export function Retry({ runId, stepId }) {
  const [isOpen, setOpen] = useState(false);
  return html`
    <${Button} needs="approve" icon="retry" kind=${!stepId && "primary"} onClick=${() => setOpen(true)}>
      ${stepId ? "Run again" : "Retry run"}
    <//>
    ${isOpen && html`<${RetryDialog} input=${{ run_id: runId, step_id: stepId }} onClose=${() => setOpen(false)} />`}`;
}
