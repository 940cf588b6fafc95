// The panel beside a run: all about one step, or the steps of a folded box.
import { count, money, plural } from "../lib/format.js";
import { useOperation } from "../lib/live.js";
import { here, link } from "../lib/route.js";
import { html, useLayoutEffect, useRef } from "../lib/view.js";
import { Diff } from "../parts/diff.js";
import { Checks, Findings } from "../parts/findings.js";
import { Icon } from "../parts/icon.js";
import { Loaded, Notice, Prose, Section } from "../parts/notices.js";
import { Question } from "../parts/question.js";
import { Badge, stepLabel } from "../parts/state.js";
import { Facts } from "../parts/table.js";
import { Data, Files, LiveText, outputOf, Text, Value } from "../parts/value.js";
import { Budget } from "./spend.js";
import { Retry } from "./steering.js";
import { StepList } from "./steps.js";

/** It takes the focus, and gives it back. */
function Panel({ title, parent, children }) {
  const panel = useRef();
  useLayoutEffect(() => {
    const opener = document.activeElement;
    panel.current.focus();
    return () => opener?.isConnected && opener.focus({ preventScroll: true });
  }, []);
  return html`
    <aside class="panel" ref=${panel} tabindex="-1" aria-label=${title}>
      <header>
        ${parent && html`<a class="icon-button" href=${here({ step: parent })} aria-label="Up to ${parent}" title="Up to ${parent}"><${Icon} name="left" /></a>`}
        <h2 class="mono clip">${title}</h2>
        <a class="icon-button" href=${here({ step: null, box: null })} aria-label="Close" title="Close"><${Icon} name="close" /></a>
      </header>
      <div class="panel-body">${children}</div>
    </aside>`;
}

const part = (title, isThere, content) => isThere && html`<${Section} key=${title} title=${title}>${content()}<//>`;
const has = (things) => Object.keys(things).length > 0;

function Summary({ run, step }) {
  const { question, usage, commit } = step;
  return html`
    <div class="panel-state">
      <${Badge} state=${step.state}>${stepLabel(step)}<//>
      ${step.reused && html`<span class="tag">Reused from version ${step.version}</span>`}
      ${step.final && ["step", "item"].includes(step.role) && html`<${Retry} runId=${run.id} stepId=${step.id} />`}
    </div>
    ${step.title && html`<h3>${step.title}</h3>`}
    ${question && html`<${Question} key=${question.subject} asked=${{ run_id: run.id, question }} isInPanel />`}
    ${step.reason && !question && html`<${Notice} tone="idle" icon="clock"><${Prose} text=${step.reason} /><//>`}
    ${step.progress && html`<${Notice} tone="busy" icon="spinner">${step.progress}<//>`}
    <${Facts} facts=${[
      ["Agent", step.agent],
      ["Worker", step.worker && html`<span class="mono">${step.worker}</span>`],
      ["Commit", commit && html`<span class="mono" title=${commit.id}>${commit.repo} ${commit.id.slice(0, 8)}</span>`],
      ["May write", step.writes.length && html`<span class="mono">${step.writes.join(", ")}</span>`],
      ["Attempts", step.attempts],
      ["Review round", step.round > 1 && step.round],
      ["Cost", usage.cost_usd && money(usage.cost_usd)],
      ["Tokens", usage.tokens && count(usage.tokens)],
      ["Tolerated failures", step.tolerated],
    ]} />`;
}

function Details({ run, step, every }) {
  const list = (which, tally) => html`<${StepList} input=${{ run_id: run.id, step_id: step.id, which }} tally=${tally} every=${every} />`;
  const [output, input] = [outputOf(step), step.input ?? step.item];
  const isAsked = step.question && ["user", "merge"].includes(step.agent); // the question says it all
  const graph = link(["runs", run.id], { within: step.id });
  return [
    part("Live output", step.live_output, () => html`<${LiveText} text=${step.live_output} />`),
    part("Error", step.error && step.question?.kind !== "decision", () => html`<${Text} text=${step.error} kind="error" />`),
    part("Items", step.items > 0, () => list("items", step.tally)),
    part("Steps", step.holds_steps, () => html`${list("members")}<a class="button" href=${graph}><${Icon} name="runs" />Show as a graph</a>`),
    part("Summary", step.summary, () => html`<p class="wording">${step.summary}</p>`),
    part("Evidence", has(step.checks), () => html`<${Checks} checks=${step.checks} /><${Files} files=${step.check_records} />`),
    part("Sent back with", has(step.findings), () => html`<${Findings} findings=${step.findings} />`),
    part("Change", step.commit && !step.question?.changes.length, () => html`<${Diff} file=${step.commit.diff} />`),
    part("Output", output, () => html`<${Value} value=${output} />`),
    part("Files", has(step.files), () => html`<${Files} files=${step.files} />`),
    part("Logs and transcripts", has(step.records), () => html`<${Files} files=${step.records} />`),
    part("Input", input && input.data !== null && !isAsked, () => html`<${Value} value=${input} />`),
    part("Input files", has(step.input_files), () => html`<${Files} files=${step.input_files} />`),
    part("Budget", has(step.budget), () => html`<${Budget} budget=${step.budget} />`),
    part("Checks, decisions and delegations", step.helpers > 0, () => list("helpers")),
    step.definition && html`<details key="plan"><summary>In the plan</summary><${Data} data=${step.definition} /></details>`,
    html`<a key="receipts" href=${link(["runs", run.id, "receipts"], { of: step.id })}>See its receipts</a>`,
  ];
}

export function StepPanel({ run, stepId, every }) {
  const loaded = useOperation("run/step", { run_id: run.id, step_id: stepId }, every);
  return html`
    <${Panel} title=${stepId} parent=${loaded.data?.parent}>
      <${Loaded} from=${loaded}>${(step) => html`<${Summary} run=${run} step=${step} /><${Details} run=${run} step=${step} every=${every} />`}<//>
    <//>`;
}

export function BoxPanel({ run, within, box, every }) {
  const [first, total = 0] = box.split("-").map(Number);
  const tally = !within && run.boxes.find((each) => each.first === first)?.tally;
  return html`
    <${Panel} title=${plural(total, "step")}>
      <${StepList} input=${{ run_id: run.id, step_id: within, first, count: total }} tally=${tally} every=${every} />
    <//>`;
}
