// Light or dark: the system's choice, until the person makes one.
import { store } from "./store.js";

const KEY = "waybill.theme";
const THEMES = ["system", "light", "dark"];

export const theme = store(THEMES.find((name) => name === localStorage.getItem(KEY)) ?? "system");

export function nextTheme() {
  theme.set(THEMES[(THEMES.indexOf(theme.get()) + 1) % THEMES.length]);
  localStorage.setItem(KEY, theme.get());
}

const apply = (name) => (document.documentElement.dataset.theme = name);
theme.listen(apply);
apply(theme.get());
