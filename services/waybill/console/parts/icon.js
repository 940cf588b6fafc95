// Line icons on a grid of 16.
import { html } from "../lib/view.js";

const RING = "M8 1.75a6.25 6.25 0 1 0 0 12.5a6.25 6.25 0 1 0 0-12.5";
const PATHS = {
  inbox: "M2 9l1.8-5.3a1 1 0 0 1 1-.7h6.4a1 1 0 0 1 1 .7L14 9v3a1 1 0 0 1-1 1H3a1 1 0 0 1-1-1zM2 9h3.5l1 1.5h3l1-1.5H14",
  runs: "M2 2.5h4.5v4H2zM9.5 9.5H14v4H9.5zM4.25 6.5v3a2 2 0 0 0 2 2H9.5",
  fleet: "M2.5 2.5h11v4.5h-11zM2.5 9h11v4.5h-11zM5 4.75h.01M5 11.25h.01",
  clock: `${RING}M8 4.75V8l2.25 1.5`,
  ring: RING,
  check: "M3.25 8.5l3 3 6.5-7",
  done: `${RING}M5.5 8.2l1.75 1.8L10.5 6.3`,
  shield: "M8 1.75l5.25 1.9v4.1c0 3-2.1 5.3-5.25 6.5C4.85 13.05 2.75 10.75 2.75 7.75v-4.1zM5.75 8l1.6 1.6L10.25 6.4",
  spinner: "M8 1.75A6.25 6.25 0 1 1 1.75 8",
  sent: `${RING}M5.25 8h5.5M8.5 5.75L10.75 8 8.5 10.25`,
  paused: `${RING}M6.5 6v4M9.5 6v4`,
  failed: `${RING}M6 6l4 4M10 6l-4 4`,
  skipped: `${RING}M5.5 8h5`,
  cancelled: `${RING}M3.7 12.3l8.6-8.6`,
  person: "M8 2.25a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 1 0 0-5.5M2.75 13.75c.5-2.4 2.5-3.5 5.25-3.5s4.75 1.1 5.25 3.5",
  warning: "M8 2.25l6.25 11H1.75zM8 6.75v2.75M8 11.4h.01",
  letter: "M2 3.5h12v9H2zM2.25 4L8 8.75 13.75 4",
  form: "M3 2h10v12H3zM5.5 5.5h5M5.5 8h5M5.5 10.5h2.5",
  coin: `${RING}M9.75 6.2C9.4 5.1 6.25 5.1 6.25 6.7c0 1.8 3.5.8 3.5 2.6 0 1.6-3.15 1.6-3.5.5M8 4.25v1M8 10.75v1`,
  file: "M3.5 1.75h5.5l3.5 3.5v9h-9zM9 1.75v3.5h3.5",
  lock: "M3.5 7h9v6.5h-9zM5.5 7V5a2.5 2.5 0 0 1 5 0v2",
  chat: "M2.25 3h11.5v8H7.5L4.5 13.5V11H2.25z",
  retry: "M13.25 8A5.25 5.25 0 1 1 11.5 4.1M12 1.5v3H9",
  download: "M8 2.5v8M4.75 7.5L8 10.75l3.25-3.25M3 13.5h10",
  copy: "M5.5 5.5h8v8h-8zM10.5 5.5v-3h-8v8h3",
  search: "M7 2.25a4.75 4.75 0 1 0 0 9.5a4.75 4.75 0 1 0 0-9.5M10.5 10.5l3.25 3.25",
  close: "M4 4l8 8M12 4l-8 8",
  right: "M6 3.75L10.25 8 6 12.25",
  left: "M10 3.75L5.75 8 10 12.25",
  plus: "M8 3.5v9M3.5 8h9",
  minus: "M3.5 8h9",
  fit: "M2.5 6V2.5H6M10 2.5h3.5V6M13.5 10v3.5H10M6 13.5H2.5V10",
  system: "M2 3h12v8H2zM5.5 13.5h5",
  light: "M8 5.25a2.75 2.75 0 1 0 0 5.5a2.75 2.75 0 1 0 0-5.5M8 1.5v1M8 13.5v1M1.5 8h1M13.5 8h1M3.4 3.4l.7.7M11.9 11.9l.7.7M3.4 12.6l.7-.7M11.9 4.1l.7-.7",
  dark: "M13.5 9.5A5.75 5.75 0 0 1 6.5 2.5a5.75 5.75 0 1 0 7 7",
  keys: "M1.75 4h12.5v8H1.75zM4.5 6.75h.01M8 6.75h.01M11.5 6.75h.01M5.5 9.5h5",
  leave: "M6.5 2.5H3v11h3.5M6.75 8H14M11.25 5.25L14 8l-2.75 2.75",
};

export const Icon = ({ name }) =>
  html`<svg class="icon icon-${name}" viewBox="0 0 16 16" aria-hidden="true"><path d=${PATHS[name]} /></svg>`;

export const Logo = ({ size }) => html`<img src=${import.meta.resolve("../icon.svg")} alt="" width=${size} height=${size} />`;
