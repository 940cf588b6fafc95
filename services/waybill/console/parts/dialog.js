// The browser's own modal dialog, which keeps the focus and closes on Escape.
import { html, useLayoutEffect, useRef } from "../lib/view.js";
import { Button, useAction } from "./action.js";
import { Problem } from "./notices.js";

/** `confirm` is the label, kind and work of its main button, if it has one. */
export function Dialog({ title, confirm, onClose, children }) {
  const dialog = useRef();
  const action = useAction();
  useLayoutEffect(() => dialog.current.showModal(), []);
  const close = () => dialog.current?.close();
  const go = () => action.run(() => confirm.work().then((said) => (close(), said)));
  return html`
    <dialog ref=${dialog} aria-label=${title} onClose=${onClose}>
      <h2>${title}</h2>
      ${children}
      <${Problem} error=${action.error} />
      <footer>
        <button class="button" onClick=${close}>${confirm ? "Go back" : "Close"}</button>
        ${confirm && html`<${Button} kind=${confirm.kind} action=${action} onClick=${go}>${confirm.label}<//>`}
      </footer>
    </dialog>`;
}
