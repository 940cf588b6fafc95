// A run's page: its heading, its tabs, and the panel of the step that is chosen.
import { firstLine, hasEnded } from "../lib/format.js";
import { lazy } from "../lib/lazy.js";
import { CALM, LIVE, useOperation } from "../lib/live.js";
import { here, link } from "../lib/route.js";
import { html, useEffect, useState } from "../lib/view.js";
import { kindOf } from "../parts/kinds.js";
import { Loaded, Notice, Prose } from "../parts/notices.js";
import { useTitle } from "../parts/page.js";
import { Graph } from "./graph.js";
import { Heading } from "./heading.js";

const TABS = {
  Graph,
  Timeline: lazy(() => import("./timeline.js"), "Timeline"),
  Conversation: lazy(() => import("./conversation.js"), "Conversation"),
  Evidence: lazy(() => import("./evidence.js"), "Evidence"),
  Receipts: lazy(() => import("./receipts.js"), "Receipts"),
  Spend: lazy(() => import("./spend.js"), "Spend"),
  Output: lazy(() => import("./output.js"), "Output"),
};
const StepPanel = lazy(() => import("./panel.js"), "StepPanel");
const BoxPanel = lazy(() => import("./panel.js"), "BoxPanel");

function Banners({ run, every, chosen }) {
  const { data } = useOperation("attention", { run_id: run.id }, every);
  const [asked] = data?.questions ?? [];
  const [stuck] = data?.stuck ?? [];
  const more = data?.total_questions - 1;
  return html`
    ${run.state === "FAILED" && run.error && html`<${Notice} tone="bad" icon="failed"><p class="clip">${firstLine(run.error)}</p><//>`}
    ${run.reason && html`<${Notice} tone="idle" icon="skipped">Stopped early: ${run.reason}<//>`}
    ${stuck && html`
      <${Notice} tone="warn">
        <p>${stuck.step_id && html`<a class="mono" href=${here({ step: stuck.step_id })}>${stuck.step_id}</a>: `}<${Prose} text=${stuck.reason} /></p>
      <//>`}
    ${asked && (more > 0 || asked.question.step_id !== chosen) && html`
      <${Notice} tone="warn" icon="person">
        <p class="clip"><strong>${kindOf(asked.question).name}: </strong>${firstLine(asked.question.text)}</p>
        ${more > 0 && html`<a href=${link([])}>${more} more</a>`}
        <a class="button" href=${here({ step: asked.question.step_id, box: null })}>Answer</a>
      <//>`}`;
}

function Whole({ run, every, tab = "graph", query }) {
  const current = Object.keys(TABS).find((name) => name.toLowerCase() === tab) ?? "Graph";
  const { step, box, within } = query;
  return html`
    <div class="run">
      <div class="run-main">
        <div class="run-top">
          <${Heading} run=${run} />
          <${Banners} run=${run} every=${every} chosen=${step} />
          <nav class="tabs" aria-label="Views of the run">
            ${Object.keys(TABS).map((name) => html`
              <a href=${link(["runs", run.id, name.toLowerCase()], { step })} aria-current=${name === current ? "page" : null}>${name}</a>`)}
          </nav>
        </div>
        <div class="run-view view-${current.toLowerCase()}" key=${current}><${TABS[current]} run=${run} every=${every} query=${query} /></div>
      </div>
      ${step && html`<${StepPanel} key=${step} run=${run} stepId=${step} every=${every} />`}
      ${!step && box && html`<${BoxPanel} key=${box} run=${run} within=${within} box=${box} every=${every} />`}
    </div>`;
}

/** An item that holds steps stays WORKING while they wait. In a blocked run, it is drawn as what it is. */
function atRest(run) {
  const rested = ({ WORKING = 0, BLOCKED = 0, ...others }) => ({ ...others, BLOCKED: BLOCKED + WORKING });
  return run.state === "BLOCKED" ? { ...run, boxes: run.boxes.map((box) => (box.fans_out ? { ...box, tally: rested(box.tally) } : box)) } : run;
}

export function Run({ runId, tab, query }) {
  const [isOver, setOver] = useState(false);
  const every = isOver ? 2 * CALM : LIVE; // someone else may retry it
  const outline = useOperation("run/outline", { run_id: runId }, every);
  useEffect(() => setOver(Boolean(outline.data && hasEnded(outline.data))), [outline.data]);
  useTitle(outline.data?.name ? `${outline.data.name} ${runId}` : runId);
  return html`<${Loaded} from=${outline}>${(run) => html`<${Whole} run=${atRest(run)} every=${every} tab=${tab} query=${query} />`}<//>`;
}
