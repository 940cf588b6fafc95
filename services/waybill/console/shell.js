// The frame around every page, and which page an address names.
import { count } from "./lib/format.js";
import { isHelpOpen, SHORTCUTS } from "./lib/keys.js";
import { lazy } from "./lib/lazy.js";
import { isOffline, LIVE, useOperation } from "./lib/live.js";
import { link, route } from "./lib/route.js";
import { caller, signOut } from "./lib/session.js";
import { useStore } from "./lib/store.js";
import { nextTheme, theme } from "./lib/theme.js";
import { html, useErrorBoundary } from "./lib/view.js";
import { IconButton, Toast } from "./parts/action.js";
import { Dialog } from "./parts/dialog.js";
import { Icon, Logo } from "./parts/icon.js";
import { totalOf } from "./parts/kinds.js";
import { Empty, Notice } from "./parts/notices.js";
import { ProjectPicker } from "./parts/projects.js";

const PAGES = [
  ["", "Inbox", "inbox", lazy(() => import("./pages/inbox.js"), "Inbox")],
  ["runs", "Runs", "runs", lazy(() => import("./pages/runs.js"), "Runs")],
  ["fleet", "Fleet", "fleet", lazy(() => import("./pages/fleet.js"), "Fleet")],
  ["schedules", "Schedules", "clock", lazy(() => import("./pages/schedules.js"), "Schedules")],
];
const Run = lazy(() => import("./run/run.js"), "Run");

const Fault = ({ fault }) => html`
  <${Empty} icon="warning" tone="bad" title="This page could not be drawn">
    <p role="alert">${String(fault)}</p>
    <button class="button" onClick=${() => location.reload()}>Reload</button>
  <//>`;

function Content({ parts: [first = "", runId, tab], query, attention }) {
  const [fault] = useErrorBoundary((error) => console.error(error));
  const Page = PAGES.find(([name]) => name === first)?.[3];
  if (fault) return html`<${Fault} fault=${fault} />`;
  if (first === "runs" && runId) return html`<${Run} runId=${runId} tab=${tab} query=${query} />`;
  if (Page) return html`<${Page} query=${query} attention=${attention} />`;
  return html`<${Empty} icon="search" title="There is no such page"><a class="button" href=${link([])}>Go to the inbox</a><//>`;
}

const Help = () => html`
  <${Dialog} title="Keyboard shortcuts" onClose=${() => isHelpOpen.set(false)}>
    <dl class="shortcuts">
      ${SHORTCUTS.map(([keys, what]) => html`<div><dt>${what}</dt><dd>${keys.map((key) => html`<kbd>${key}</kbd>`)}</dd></div>`)}
    </dl>
  <//>`;

function Sidebar({ current, waiting }) {
  const { actor, roles } = caller.get();
  const shade = useStore(theme);
  return html`
    <header class="sidebar">
      <a class="brand" href=${link([])}><${Logo} size="24" /><span>Waybill</span></a>
      <${ProjectPicker} />
      <nav aria-label="Pages">
        ${PAGES.map(([page, title, icon]) => html`
          <a href=${link(page ? [page] : [])} aria-current=${page === current ? "page" : null}>
            <${Icon} name=${icon} /><span class="label">${title}</span>
            ${!page && waiting > 0 && html`<span class="count urgent">${count(waiting)}</span>`}
          </a>`)}
      </nav>
      <footer>
        <p class="who"><strong class="clip" title=${actor}>${actor.replace(/^token:/, "")}</strong><span class="muted clip">${roles.includes("admin") ? "admin" : roles.join(", ")}</span></p>
        <${IconButton} icon="keys" label="Keyboard shortcuts" onClick=${() => isHelpOpen.set(true)} />
        <${IconButton} icon=${shade} label="Theme: ${shade}" onClick=${nextTheme} />
        <${IconButton} icon="leave" label="Sign out" onClick=${() => signOut()} />
      </footer>
    </header>`;
}

export function Shell() {
  const { parts, query } = useStore(route);
  const attention = useOperation("attention", {}, 2 * LIVE);
  const [isAway, wantsHelp] = [useStore(isOffline), useStore(isHelpOpen)];
  return html`
    <div class="shell">
      <button class="button skip" onClick=${() => document.querySelector("main").focus()}>Skip to the content</button>
      <${Sidebar} current=${parts[0] ?? ""} waiting=${attention.data && totalOf(attention.data)} />
      <main tabindex="-1">
        ${isAway && html`<${Notice} tone="warn" role="alert">The orchestrator does not answer, so this may be out of date. Trying again…<//>`}
        <${Content} key=${parts.slice(0, 2).join("/")} parts=${parts} query=${query} attention=${attention} />
      </main>
      ${wantsHelp && html`<${Help} />`}
      <${Toast} />
    </div>`;
}
