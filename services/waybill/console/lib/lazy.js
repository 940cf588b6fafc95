// A view whose module is fetched when it is first shown, so that the first page waits for no other.
import { store, useStore } from "./store.js";
import { html } from "./view.js";

const SOON_MS = 3000;

export function lazy(fetchModule, name) {
  const loaded = store({});
  let fetching;
  const load = () =>
    (fetching ??= fetchModule().then((module) => loaded.set({ View: module[name] }), (error) => loaded.set({ error })));
  setTimeout(load, SOON_MS); // or an outage or an upgrade could leave the page half there
  return (props) => {
    const { View, error } = useStore(loaded);
    if (error) throw error;
    load();
    return View ? html`<${View} ...${props} />` : html`<div class="skeleton" role="status" aria-label="Loading" />`;
  };
}
