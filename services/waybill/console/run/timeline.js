// When each step waited, worked and was checked.
import { call } from "../lib/api.js";
import { count, duration, hasEnded, now, secondsOf } from "../lib/format.js";
import { useLoad } from "../lib/live.js";
import { here } from "../lib/route.js";
import { html, useState } from "../lib/view.js";
import { Icon } from "../parts/icon.js";
import { Loaded } from "../parts/notices.js";
import { StateIcon, toneOf } from "../parts/state.js";
import { timeScale } from "./time_scale.js";

const ROWS = 100;
const SHOWN_ITEMS = 10;
const PHASES = { REQUESTED: "Waiting for a worker", WORKING: "Working", DONE: "Being checked", BLOCKED: "Blocked" };

/** Only what is new is fetched. */
async function loadMarks(runId, earlier = { marks: [], seq: 0 }) {
  let { marks, seq } = earlier;
  for (let more = true; more; ) {
    const page = await call("run/timeline", { run_id: runId, after: seq });
    [marks, seq, more] = [marks.concat(page.marks), page.seq, page.more];
  }
  return { marks, seq };
}

const holderOf = (id) => id.replace(/(\[\d+\]|[.:][^.:[]+)$/, "");

/** A row for each step, beneath the step that holds it. */
function treeOf(marks, end) {
  const rows = new Map([["", { children: [] }]]);
  for (const [id, state, at, isFinal, actor] of marks) {
    if (!rows.has(id)) {
      const holder = (holderOf(id) !== id && rows.get(holderOf(id))) || rows.get("");
      holder.children.push(rows.set(id, { id, depth: (holder.depth ?? -1) + 1, spans: [], children: [] }).get(id));
    }
    const row = Object.assign(rows.get(id), { state });
    if (state === "WORKING" && actor.includes("@")) row.agent = actor.split("@")[0];
    if (state === "ACKNOWLEDGED") continue; // it waits on until it starts
    if (row.open) row.open.to = at;
    row.open = !isFinal && PHASES[state] && { phase: state, from: at, to: end };
    if (row.open) row.spans.push(row.open);
  }
  return rows.get("");
}

const beneath = (row, isOpen) => row.children.flatMap((child) => [child, ...(isOpen(child) ? beneath(child, isOpen) : [])]);

function quietStretches(rows, marks, end) {
  // A group works only while its steps do, but a large one may have steps at work that are not shown.
  const isTold = (row) => row.children.some((child) => child.id[row.id.length] !== ":") && row.children.length < SHOWN_ITEMS;
  const spans = rows.filter((row) => !isTold(row)).flatMap((row) => row.spans);
  const moments = [...marks.map((mark) => mark[2]), end];
  const gaps = moments.slice(1).map((to, place) => [moments[place], to]).filter(([from, to]) => to - from > 5);
  const during = (phase, [from, to]) => spans.some((span) => span.phase === phase && span.from < to && span.to > from);
  return gaps.filter((gap) => !during("WORKING", gap) && (during("BLOCKED", gap) || !during("REQUESTED", gap)));
}

const percent = (share) => `${100 * share}%`;

function Row({ row: { id, depth, state, agent, spans, children }, place, isChosen, isOpen, onToggle }) {
  const extent = ({ from, to }) => ({ left: percent(place(from)), width: percent(place(to) - place(from)) });
  return html`
    <div class="lane">
      <span class="lane-name" style=${{ paddingLeft: `${depth * 16}px` }}>
        ${children.length
          ? html`<button aria-expanded=${isOpen} aria-label="Steps of ${id}" onClick=${onToggle}><${Icon} name="right" /></button>`
          : html`<i />`}
        <${StateIcon} state=${state} />
        <a class="mono clip row-link" data-row href=${here({ step: id })} aria-current=${isChosen ? "true" : null}>${id.replace(/^:/, "run:")}</a>
        <span class="faint clip optional">${agent}</span>
      </span>
      <span class="track">
        ${spans.filter((span) => span.to > span.from || span.phase === "WORKING").map((span) => html`
          <span class="span ${toneOf(span.phase)}" style=${extent(span)} title="${PHASES[span.phase]}: ${duration(span.to - span.from)}" />`)}
      </span>
      <span class="muted number">${spans.length > 0 && duration(spans.at(-1).to - spans[0].from)}</span>
    </div>`;
}

function Chart({ run, marks, chosen }) {
  const [shown, setShown] = useState(ROWS);
  const [opened, setOpened] = useState([]);
  const start = secondsOf(run.created_at);
  const end = Math.max(hasEnded(run) ? secondsOf(run.updated_at) : now(), marks.at(-1)?.[2] ?? start);
  const tree = treeOf(marks, end);
  const rows = beneath(tree, (row) => opened.includes(row.id));
  const toggle = (id) => setOpened(opened.includes(id) ? opened.filter((other) => other !== id) : [...opened, id]);
  const { place, ticks, cuts } = timeScale(start, end, quietStretches(beneath(tree, () => true), marks, end));
  return html`
    <p class="legend">
      ${Object.entries(PHASES).map(([phase, name]) => html`<span><span class="dot ${toneOf(phase)}" />${name}</span>`)}
      ${run.boxes.some((box) => box.fans_out && box.total > SHOWN_ITEMS && opened.includes(box.id)) && html`<span class="faint">Of each fan-out, the first ten items</span>`}
    </p>
    <div class="card timeline">
      <div class="axis" aria-hidden="true">
        ${ticks.map((tick) => html`<span class="tick-mark" style=${{ left: percent(place(start + tick)) }}>${tick ? duration(tick) : "0"}</span>`)}
        ${cuts.map(([from, to]) => html`
          <span class="cut" style=${{ left: percent(place(from)), width: percent(place(to) - place(from)) }}>${duration(to - from)}</span>`)}
      </div>
      ${rows.slice(0, shown).map((row) => html`<${Row} key=${row.id} row=${row} place=${place} isChosen=${row.id === chosen}
        isOpen=${opened.includes(row.id)} onToggle=${() => toggle(row.id)} />`)}
    </div>
    ${rows.length > shown && html`<button class="button" onClick=${() => setShown(shown + 4 * ROWS)}>Show more of ${count(rows.length)} steps</button>`}`;
}

export const Timeline = ({ run, every, query }) => html`
  <${Loaded} from=${useLoad(run.id, (earlier) => loadMarks(run.id, earlier), every)}>
    ${({ marks }) => html`<${Chart} run=${run} marks=${marks} chosen=${query.step} />`}
  <//>`;
