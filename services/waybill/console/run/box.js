// One box of the graph: a step, a for_each, or steps that are folded together.
import { capital, count, firstLine, money, plural } from "../lib/format.js";
import { here } from "../lib/route.js";
import { classes, html } from "../lib/view.js";
import { finishedOf, StateIcon, stepLabel, TallyBar, toneOf } from "../parts/state.js";
import { BOX } from "./layout.js";

const MOST_TELLING = ["FAILED", "BLOCKED", "WORKING", "ACKNOWLEDGED", "REQUESTED", "PENDING", "CANCELLED", "DONE", "VERIFIED", "SKIPPED"];

export function stateOf({ step, tally = {}, asking }) {
  if (step?.question || asking) return "BLOCKED";
  return step?.state ?? MOST_TELLING.find((state) => tally[state]) ?? "PENDING";
}

/** The one line that says most about a step now. */
export function news(step, asking) {
  if (!step) return "Pending";
  if (step.question || asking) return "Waits for you";
  if (step.error) return firstLine(step.error);
  if (step.progress) return step.progress;
  if (step.reason && ["PENDING", "BLOCKED", "SKIPPED"].includes(step.state)) return capital(step.reason);
  const again = step.round > 1 ? `, round ${step.round}` : step.attempts > 1 && !step.final ? `, attempt ${step.attempts}` : "";
  return stepLabel(step) + again;
}

export const nameOf = (id) => id.split(".").at(-1);

export function Box({ box, centre, isChosen }) {
  const { id, step, tally, total } = box;
  const [state, isFolded] = [stateOf(box), box.count > 1];
  const isMany = isFolded || (box.fans_out && total > 0);
  const href = here(isFolded ? { step: null, box: `${box.first}-${box.count}` } : { step: id, box: null });
  const style = { left: `${centre.x - BOX.width / 2}px`, top: `${centre.y - BOX.height / 2}px`, width: `${BOX.width}px`, height: `${BOX.height}px` };
  const title = isFolded ? `${nameOf(id)} … ${nameOf(box.last)}` : (step?.title ?? nameOf(id));
  const cost = step?.usage.cost_usd;
  return html`
    <a class=${classes("box", toneOf(state), (isFolded || box.fans_out) && "stacked")} href=${href} style=${style}
      data-row data-step=${id} data-state=${state} aria-current=${isChosen ? "true" : null} draggable=${false}>
      <span class="box-title"><${StateIcon} state=${state} /><strong class="clip" title=${title}>${title}</strong></span>
      <span class="box-line">
        ${box.asking
          ? html`<span class="clip asking">${plural(box.asking, "question")}</span>`
          : html`<span class="clip">${box.agent ?? (isFolded ? plural(total, "step") : "for each")}</span>`}
        ${isMany ? html`<span>${count(finishedOf(tally))} / ${count(total)}</span>` : cost && html`<span>${money(cost)}</span>`}
      </span>
      ${isMany ? html`<${TallyBar} tally=${tally} total=${total} />` : html`<span class="box-news clip" title=${news(step)}>${news(step)}</span>`}
    </a>`;
}
