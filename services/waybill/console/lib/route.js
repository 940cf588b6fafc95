// The address after `#` says all that is shown, so every view can be linked to.
import { store } from "./store.js";

function read() {
  const [path, ...query] = location.hash.slice(1).split("?");
  const decoded = (part) => new URLSearchParams(`=${part.replaceAll("+", "%2B")}`).get(""); // it never throws
  const parts = path.split("/").filter(Boolean).map(decoded);
  return { parts, query: Object.fromEntries(new URLSearchParams(query.join("?"))) };
}

export const route = store(read());
addEventListener("hashchange", () => route.set(read()));

/** A link stays in the project that is shown. */
export function link(parts, query = {}) {
  const given = Object.entries({ project: route.get().query.project, ...query }).filter(([, value]) => value);
  return `#/${parts.map(encodeURIComponent).join("/")}${given.length ? `?${new URLSearchParams(given)}` : ""}`;
}

/** This page, with some of its query changed. */
export const here = (changes) => link(route.get().parts, { ...route.get().query, ...changes });

export const runLink = (runId, step, ...tab) => link(["runs", runId, ...tab], { step });

export function replace(address) {
  history.replaceState(null, "", address);
  route.set(read());
}
