// Keyboard shortcuts. None of them changes a run: that always takes a button.
import { here, link, route } from "./route.js";
import { store } from "./store.js";
import { nextTheme } from "./theme.js";

export const isHelpOpen = store(false);

export const SHORTCUTS = [
  [["g", "i"], "Go to the inbox"],
  [["g", "r"], "Go to runs"],
  [["g", "f"], "Go to the fleet"],
  [["g", "s"], "Go to schedules"],
  [["j"], "Next row, card or step"],
  [["k"], "Previous row, card or step"],
  [["←", "↑", "↓", "→"], "Move through the graph"],
  [["[", "]"], "Previous or next tab"],
  [["/"], "Search runs"],
  [["t"], "Change the theme"],
  [["Esc"], "Close the panel"],
  [["?"], "Show this list"],
];

const PAGES = { i: [], r: ["runs"], f: ["fleet"], s: ["schedules"] };

function neighbour(selector, current, by) {
  const all = [...document.querySelectorAll(selector)];
  const place = all.findIndex((element) => element.contains(current));
  return all[place < 0 ? 0 : place + by];
}

const moveRow = (by) => neighbour("[data-row]", document.activeElement, by)?.focus();
const moveTab = (by) => neighbour(".tabs a", document.querySelector(".tabs [aria-current]"), by)?.click();

const ACTIONS = {
  j: () => moveRow(1),
  k: () => moveRow(-1),
  "]": () => moveTab(1),
  "[": () => moveTab(-1),
  "/": () => document.querySelector("input[type=search]")?.focus(),
  "?": () => isHelpOpen.set(true),
  t: nextTheme,
  Escape() {
    const { step, box } = route.get().query;
    if (step || box) location.hash = here({ step: null, box: null });
  },
};

let previous = null;

export function onKey(event) {
  const isTyping = event.target.matches("input:not([type=checkbox]), textarea, select");
  if (event.ctrlKey || event.metaKey || event.altKey || document.querySelector("dialog[open]")) return;
  if (isTyping) return void (event.key === "Escape" && event.target.blur());
  const page = previous === "g" && PAGES[event.key];
  previous = event.key;
  if (page) location.hash = link(page);
  else if (ACTIONS[event.key]) {
    event.preventDefault();
    ACTIONS[event.key]();
  }
}
