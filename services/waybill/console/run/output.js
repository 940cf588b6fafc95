// What a run prints now, what it was given, and what it produced.
import { hasEnded } from "../lib/format.js";
import { useOperation } from "../lib/live.js";
import { here } from "../lib/route.js";
import { html } from "../lib/view.js";
import { Empty, Loaded, Section } from "../parts/notices.js";
import { StateIcon } from "../parts/state.js";
import { Table } from "../parts/table.js";
import { Files, LiveText, outputOf, Text, Value } from "../parts/value.js";

const Attempt = ({ attempt: { step_id, agent, progress, live_output } }) => html`
  <p class="work">
    <${StateIcon} state="WORKING" /><a class="mono" data-row href=${here({ step: step_id })}>${step_id}</a>
    <span class="tag">${agent}</span><span class="muted clip">${progress}</span>
  </p>
  ${live_output && html`<${LiveText} text=${live_output} />`}`;

function Whole({ run, root }) {
  const [output, inputs] = [outputOf(root), Object.entries(root.inputs)];
  const hasFiles = Object.keys(root.files).length > 0;
  return html`
    ${root.attempts_now.length > 0 && html`
      <${Section} title="Live output">${root.attempts_now.map((each) => html`<${Attempt} key=${each.step_id} attempt=${each} />`)}<//>`}
    ${root.error && html`<${Section} title="Error"><${Text} text=${root.error} kind="error" /><//>`}
    ${output && html`<${Section} title="Output"><${Value} value=${output} /><//>`}
    ${root.merged.length > 0 && html`
      <${Section} title="Branches">
        <${Table} rows=${root.merged} keyOf=${({ repo, branch }) => `${repo} ${branch}`} columns=${[
          ["Repository", ({ repo }) => repo],
          ["Branch", ({ branch }) => html`<span class="mono">${branch}</span>`],
          ["Commit", ({ commit }) => html`<span class="mono" title=${commit}>${commit.slice(0, 10)}</span>`],
        ]} />
      <//>`}
    ${hasFiles && html`<${Section} title="Files"><${Files} files=${root.files} /><//>`}
    ${!(output || hasFiles || root.merged.length || root.error || root.attempts_now.length) && html`
      <${Empty} icon="file" title=${hasEnded(run) ? "It has no output" : "No output yet"}>
        <p>${hasEnded(run) ? "Its steps may have some; choose one in the graph." : "What running steps print appears here, and then the result."}</p>
      <//>`}
    ${inputs.map(([name, value]) => html`<${Section} key=${name} title="Input: ${name}"><${Value} value=${value} /><//>`)}`;
}

export const Output = ({ run, every }) => html`
  <${Loaded} from=${useOperation("run/step", { run_id: run.id }, every)}>${(root) => html`<${Whole} run=${run} root=${root} />`}<//>`;
