// Dead letters: messages that could not be used.
import { call } from "../lib/api.js";
import { bytes, count, plural } from "../lib/format.js";
import { CALM, ONCE, useOperation } from "../lib/live.js";
import { lacking } from "../lib/session.js";
import { html, useState } from "../lib/view.js";
import { Button, useAction } from "./action.js";
import { Dialog } from "./dialog.js";
import { Icon } from "./icon.js";
import { Loaded, Moment, Notice, Problem } from "./notices.js";
import { Text } from "./value.js";

function Letter({ letter }) {
  const input = { letter_id: letter.id };
  const [open, setOpen] = useState(null);
  const shown = useOperation("dead/show", open === "message" && input, ONCE);
  const action = useAction();
  const retry = () => action.run(() => call("dead/retry", input).then(() => "Delivered again"));
  const drop = { label: "Drop it", kind: "danger", work: () => call("dead/drop", input).then(() => "Dropped") };
  return html`
    <li data-row tabindex="-1" aria-label="Dead letter ${letter.id}">
      <span class="state-icon tone-bad"><${Icon} name="letter" /></span>
      <div class="grow">
        <p class="wording">${letter.reason}</p>
        <p class="muted meta">
          <span class="mono">${letter.address}</span>${letter.owner && html`<span>${letter.owner}</span>`}
          <span>${bytes(letter.size)}</span><${Moment} at=${letter.died_at} />
        </p>
        <${Problem} error=${action.error} />
      </div>
      <div class="answers">
        <${Button} kind="quiet" onClick=${() => setOpen("message")}>View<//>
        <${Button} needs="admin" onClick=${() => setOpen("drop")}>Drop<//>
        <${Button} needs="admin" action=${action} icon="retry" onClick=${retry}>Retry<//>
      </div>
      ${open === "message" && html`
        <${Dialog} title="Dead letter ${letter.id}" onClose=${() => setOpen(null)}>
          <${Loaded} from=${shown}>${({ message }) => html`<${Text} text=${message} />`}<//>
        <//>`}
      ${open === "drop" && html`
        <${Dialog} title="Drop this dead letter?" confirm=${drop} onClose=${() => setOpen(null)}>
          <p>Its message cannot be brought back.</p>
        <//>`}
    </li>`;
}

export function Letters({ total }) {
  const why = lacking("admin");
  const loaded = useOperation("dead/list", !why && { limit: 20 }, CALM);
  if (why) return html`<${Notice} tone="idle" icon="lock">${plural(total, "message")} could not be used. ${why}<//>`;
  return html`
    <${Loaded} from=${loaded}>${({ letters, total }) => html`
      <ul class="card rows">${letters.map((letter) => html`<${Letter} key=${letter.id} letter=${letter} />`)}</ul>
      ${total > letters.length && html`<p class="muted">These are the newest ${letters.length} of ${count(total)}.</p>`}`}
    <//>`;
}
