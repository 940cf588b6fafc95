// Buttons that change something: they wait for the answer, and say what came of it.
import { refresh } from "../lib/live.js";
import { lacking } from "../lib/session.js";
import { store, useStore } from "../lib/store.js";
import { classes, html, useState } from "../lib/view.js";
import { Icon } from "./icon.js";

const toast = store(null);

export function tell(text) {
  const shown = { text };
  toast.set(shown);
  setTimeout(() => toast.get() === shown && toast.set(null), 4000);
}

export function Toast() {
  const shown = useStore(toast);
  return html`<div class="toasts" role="status">${shown && html`<p><${Icon} name="check" />${shown.text}</p>`}</div>`;
}

/** `run(work)` tells what the work returns, or keeps its refusal in `error`. */
export function useAction() {
  const [state, setState] = useState({});
  async function run(work) {
    setState({ isBusy: true });
    try {
      const said = await work();
      if (said) tell(said);
      setState({});
    } catch (error) {
      setState({ error });
    }
    refresh();
  }
  return { ...state, run };
}

/** It stays focusable while it cannot be used, so that the reason can be read. */
export function Button({ needs = "read", action, kind, icon, type = "button", onClick, children }) {
  const why = lacking(needs);
  const isOff = Boolean(why || action?.isBusy);
  // The second click of a double one could land on whatever has taken this button's place.
  const click = (event) => (isOff || event.detail > 1 ? event.preventDefault() : onClick?.(event));
  return html`
    <button type=${type} class=${classes("button", kind)} aria-disabled=${isOff} title=${why} onClick=${click}>
      ${icon && html`<${Icon} name=${icon} />`}${children}
    </button>`;
}

export const IconButton = ({ icon, label, onClick }) => html`
  <button type="button" class="icon-button" aria-label=${label} title=${label} onClick=${onClick}>
    <${Icon} name=${icon} />
  </button>`;

// A page that is not served from loopback or over TLS has no clipboard.
export const Copy = ({ text, label }) =>
  navigator.clipboard &&
  html`<${IconButton} icon="copy" label=${label} onClick=${() => navigator.clipboard.writeText(text).then(() => tell("Copied"))} />`;
