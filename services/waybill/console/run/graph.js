// A run's live graph, which can be zoomed, dragged, and walked with the arrow keys.
import { useOperation } from "../lib/live.js";
import { here } from "../lib/route.js";
import { classes, html, useEffect, useLayoutEffect, useMemo, useRef, useState } from "../lib/view.js";
import { IconButton } from "../parts/action.js";
import { Icon } from "../parts/icon.js";
import { Loaded } from "../parts/notices.js";
import { Box, stateOf } from "./box.js";
import { arrange, fitOf } from "./layout.js";

const LEGIBLE = 0.7; // a graph that would be smaller scrolls instead
const ARROWS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

function usePaneSize(pane) {
  const [size, setSize] = useState(null);
  useLayoutEffect(() => {
    const element = pane.current;
    const observer = new ResizeObserver(() => setSize({ width: element.offsetWidth, height: element.offsetHeight }));
    observer.observe(element, { box: "border-box" });
    return () => observer.disconnect();
  }, []);
  return size;
}

function walk(event, centres) {
  const boxes = [...event.currentTarget.querySelectorAll(".box")];
  const from = centres[boxes.indexOf(event.target)];
  if (!ARROWS[event.key] || !from) return;
  event.preventDefault();
  const [dx, dy] = ARROWS[event.key];
  const costs = centres.map(({ x, y }) => {
    const [ahead, aside] = [(x - from.x) * dx + (y - from.y) * dy, Math.abs((x - from.x) * dy + (y - from.y) * dx)];
    return ahead > 0 ? ahead + 2 * aside : Infinity;
  });
  const least = Math.min(...costs);
  if (least < Infinity) boxes[costs.indexOf(least)].focus();
}

function drag({ buttons, pointerType, currentTarget, movementX, movementY }) {
  if (buttons === 1 && pointerType === "mouse") currentTarget.scrollBy(-movementX, -movementY);
}

const isChosen = ({ id, first, count }, { step, box }) =>
  step ? step === id || step.startsWith(`${id}[`) || step.startsWith(`${id}:`) : box === `${first}-${count}`;

function Edge({ edge, boxes }) {
  const [from, to] = [stateOf(boxes[edge.from]), stateOf(boxes[edge.to])];
  const isPassed = ["DONE", "VERIFIED", "SKIPPED"].includes(from);
  return html`<path d=${edge.path} class=${classes("edge", isPassed && "passed", to === "WORKING" && "live")} />`;
}

function Canvas({ boxes, query }) {
  const pane = useRef();
  const size = usePaneSize(pane);
  const [zoom, setZoom] = useState(null);
  const needs = boxes.map((box) => box.needs);
  // It is not arranged again when the panel opens, or a box would leave the pointer that chose it.
  const drawing = useMemo(() => size && arrange(needs, size), [JSON.stringify(needs), !size, innerWidth, innerHeight]);
  const scale = drawing && (zoom ?? Math.max(LEGIBLE, fitOf(drawing, size)));
  useEffect(() => {
    const sought = ["[aria-current]", "[data-state=BLOCKED], [data-state=FAILED], [data-state=WORKING]"];
    sought.map((selector) => pane.current.querySelector(selector)).find(Boolean)?.scrollIntoView({ block: "nearest", inline: "nearest" });
  }, [drawing, size?.width, query.step]);
  const zoomBy = (factor) => setZoom(Math.min(2, Math.max(0.1, scale * factor)));
  return html`
    <div class="canvas" ref=${pane} onPointerMove=${drag} onKeyDown=${(event) => walk(event, drawing.centres)}>
      ${drawing && html`
        <div class="drawing" role="group" aria-label="Steps" style=${{ width: `${drawing.width}px`, height: `${drawing.height}px`, zoom: scale }}>
          <svg width=${drawing.width} height=${drawing.height} aria-hidden="true">
            ${drawing.edges.map((edge) => html`<${Edge} edge=${edge} boxes=${boxes} />`)}
          </svg>
          ${boxes.map((box, place) => html`<${Box} key=${box.id} box=${box} centre=${drawing.centres[place]} isChosen=${isChosen(box, query)} />`)}
        </div>`}
    </div>
    <div class="zoom card">
      <${IconButton} icon="minus" label="Zoom out" onClick=${() => zoomBy(0.8)} />
      <${IconButton} icon="fit" label="Fit the graph" onClick=${() => setZoom(0.99 * fitOf(drawing, size))} />
      <${IconButton} icon="plus" label="Zoom in" onClick=${() => zoomBy(1.25)} />
    </div>`;
}

export function Graph({ run, every, query }) {
  const { within } = query;
  const inner = useOperation("run/outline", within && { run_id: run.id, within }, every);
  if (!within) return html`<${Canvas} boxes=${run.boxes} query=${query} />`;
  return html`
    <${Loaded} from=${inner}>${({ boxes }) => html`<${Canvas} boxes=${boxes} query=${query} />`}<//>
    <nav class="crumbs within card" aria-label="Part of the graph">
      <a href=${here({ within: null, box: null })}>Whole run</a><${Icon} name="right" /><span class="mono">${within}</span>
    </nav>`;
}
