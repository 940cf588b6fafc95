// Where each box of a graph goes. Dagre places them.
import { Graph, layout } from "../vendor/dagre/dagre.esm.js";

export const BOX = { width: 204, height: 74 };
const MARGIN = 28;

/** An edge that a longer path implies says nothing new. A box needs only boxes before it. */
function directNeeds(needs) {
  const reached = [];
  return needs.map((own) => {
    const implied = new Set(own.flatMap((need) => [...reached[need]]));
    reached.push(new Set([...own, ...implied]));
    return own.filter((need) => !implied.has(need));
  });
}

/** It leaves and enters boxes square on, and passes through the gaps that Dagre kept for it. */
function curve(from, to, points, isAcross) {
  const [dx, dy] = isAcross ? [BOX.width / 2, 0] : [0, BOX.height / 2];
  const gaps = points.slice(2, -2).filter((_, place) => place % 2 === 0);
  const sides = ({ x, y }) => [{ x: x - dx, y: y - dy }, { x: x + dx, y: y + dy }];
  const [start, ...rest] = [sides(from)[1], ...gaps.flatMap(sides), sides(to)[0]];
  const pieces = rest.map(({ x, y }, place) => {
    const last = place ? rest[place - 1] : start;
    const [midX, midY] = [(last.x + x) / 2, (last.y + y) / 2];
    return isAcross ? `C${midX},${last.y} ${midX},${y} ${x},${y}` : `C${last.x},${midY} ${x},${midY} ${x},${y}`;
  });
  return `M${start.x},${start.y}${pieces.join("")}`;
}

function place(needs, isAcross) {
  const graph = new Graph();
  graph.setGraph({ rankdir: isAcross ? "LR" : "TB", nodesep: 22, ranksep: isAcross ? 52 : 36, marginx: MARGIN, marginy: MARGIN });
  needs.forEach((_, box) => graph.setNode(`${box}`, { ...BOX }));
  needs.forEach((own, box) => own.forEach((need) => graph.setEdge(`${need}`, `${box}`, {})));
  layout(graph);
  const { width, height } = graph.graph();
  const centres = needs.map((_, box) => graph.node(`${box}`));
  const edges = graph.edges().map(({ v, w }) => ({
    from: Number(v),
    to: Number(w),
    path: curve(centres[v], centres[w], graph.edge(v, w).points, isAcross),
  }));
  return { width, height, centres, edges };
}

export const fitOf = (drawing, pane) => Math.min(1, pane.width / drawing.width, pane.height / drawing.height);

/** Left to right, unless top to bottom fits the pane better. */
export function arrange(needs, pane) {
  const direct = directNeeds(needs);
  const across = place(direct, true);
  if (fitOf(across, pane) > 0.9) return across;
  const down = place(direct, false);
  return fitOf(down, pane) > fitOf(across, pane) ? down : across;
}
