// The view library. Every string in a page becomes a text node; none is ever parsed as HTML.
import htm from "../vendor/htm/htm.mjs";
import { h } from "../vendor/preact/preact.mjs";

export { render } from "../vendor/preact/preact.mjs";
export * from "../vendor/preact/hooks.mjs";

// Control characters, and those that reorder text unseen: what a person approves must be what they read.
const UNSEEN = /[\x00-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069]|\r(?!\n)/g;

function visible(child) {
  if (Array.isArray(child)) return child.map(visible);
  if (typeof child !== "string") return child;
  return child.replace(UNSEEN, (found) => `\\u${found.charCodeAt(0).toString(16).padStart(4, "0")}`);
}

export const html = htm.bind((type, props, ...children) => h(type, props, ...children.map(visible)));

export const classes = (...names) => names.filter(Boolean).join(" ");
