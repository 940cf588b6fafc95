// The project that is shown. An operator may choose another.
import { CALM, useOperation } from "../lib/live.js";
import { link } from "../lib/route.js";
import { caller } from "../lib/session.js";
import { html } from "../lib/view.js";

export function ProjectPicker() {
  const projects = useOperation("project/list", {}, 12 * CALM).data?.projects ?? [];
  const choose = (event) => (location.hash = link([], { project: event.target.value }));
  return projects.length > 1 && html`
    <select aria-label="Project" value=${caller.get().project} onChange=${choose}>
      ${projects.map((name) => html`<option value=${name}>${name}</option>`)}
    </select>`;
}
