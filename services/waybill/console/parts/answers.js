// The ways to answer a question. Each answer names the hash of what was shown, so it cannot reach a newer question.
import { call } from "../lib/api.js";
import { capital, count, plural } from "../lib/format.js";
import { lacking } from "../lib/session.js";
import { html, useState } from "../lib/view.js";
import { Button, useAction } from "./action.js";
import { Dialog } from "./dialog.js";
import { answerOf, Fields } from "./form.js";
import { Problem } from "./notices.js";

const LABELS = { abort: "Give up", accept: "Accept anyway", done: "It happened", raise: "Raise the limit" };
const ASKS = { AGENT: "Another agent's name", RESULT: "Its result, if it has one" };

const Footer = ({ action, children }) => html`
  <${Problem} error=${action.error} />
  <div class="answers">${children}</div>
  ${lacking("approve") && html`<p class="muted">${lacking("approve")}</p>`}`;

function Verdict({ action, send }) {
  const [remark, setRemark] = useState("");
  const say = (word, told) => send(() => `${word} ${remark}`, told, true);
  return html`
    <${Footer} action=${action}>
      <input aria-label="Remark" placeholder="Add a remark" value=${remark} onInput=${(event) => setRemark(event.target.value)} />
      <${Button} needs="approve" action=${action} onClick=${() => say("deny", "Denied")}>Deny<//>
      <${Button} needs="approve" action=${action} kind="primary" icon="check" onClick=${() => say("approve", "Approved")}>Approve<//>
    <//>`;
}

function Form({ form, action, send }) {
  function submit(event) {
    event.preventDefault();
    send(() => answerOf(form, event.target), "Answered");
  }
  return html`
    <form class="stack" onSubmit=${submit}>
      <${Fields} form=${form} />
      <${Footer} action=${action}>
        <${Button} needs="approve" action=${action} onClick=${() => send(() => "deny", "Declined", true)}>Decline<//>
        <${Button} needs="approve" action=${action} kind="primary" type="submit">Send answer<//>
      <//>
    </form>`;
}

/** An option such as `reassign AGENT` or `raise cost_usd=LIMIT` asks for a word first. */
function Options({ options, action, send }) {
  const [chosen, choose] = useState(null);
  const labelOf = (option) => LABELS[option.split(" ")[0]] ?? capital(option.split(" ")[0]);
  if (chosen) {
    const [, start, blank] = /^(.*[ =])(\w+)$/.exec(chosen);
    const label = ASKS[blank] ?? `The new limit for ${start.slice("raise ".length, -1)}`;
    function submit(event) {
      event.preventDefault();
      send(() => start + event.target.elements.word.value.trim(), "Answered");
    }
    return html`
      <form class="stack" onSubmit=${submit}>
        <${Footer} action=${action}>
          <input name="word" aria-label=${label} placeholder=${label} required=${blank !== "RESULT"} ref=${focusOnce} />
          <button type="button" class="button" onClick=${() => choose(null)}>Go back</button>
          <${Button} needs="approve" action=${action} kind="primary" type="submit">${labelOf(chosen)}<//>
        <//>
      </form>`;
  }
  const pick = (option) => (option.includes(" ") ? choose(option) : send(() => option, "Answered"));
  return html`
    <${Footer} action=${action}>
      ${options.toReversed().map((option) => html`
        <${Button} needs="approve" action=${action} kind=${option === options[0] && "primary"} onClick=${() => pick(option)}>
          ${labelOf(option)}${option.includes(" ") && "…"}
        <//>`)}
    <//>`;
}

const focusOnce = (input) => void input?.focus();

export function Answers({ runId, question: { step_id, subject, form, options } }) {
  const action = useAction();
  const send = (text, told, verdict = false) =>
    action.run(async () => {
      await call("answer", { run_id: runId, step_id, subject, verdict, text: text() });
      return `${told}: ${runId} ${step_id}`;
    });
  const Way = form ? Form : options[0] === "approve" ? Verdict : Options;
  return html`<${Way} form=${form} options=${options} action=${action} send=${send} />`;
}

/** One answer for every failed item of a for_each. */
export function AnswerAll({ runId, fanOut, total }) {
  const [word, choose] = useState(null);
  async function work() {
    const { answered, left } = await call("answer", { run_id: runId, step_id: fanOut, text: word });
    const kept = Object.keys(left).length;
    return `Answered ${plural(answered.length, "step")}${kept ? `; ${count(kept)} must be answered one by one` : ""}`;
  }
  return html`
    <div class="answers alike">
      <span class="muted">${count(total)} questions are open beneath <span class="mono">${fanOut}</span></span>
      <${Button} needs="approve" onClick=${() => choose("skip")}>Skip all<//>
      <${Button} needs="approve" onClick=${() => choose("retry")}>Retry all<//>
      ${word && html`
        <${Dialog} title="${capital(word)} every failed item of ${fanOut}?" onClose=${() => choose(null)}
          confirm=${{ label: `${capital(word)} all`, kind: "primary", work }}>
          <p>Approvals and forms stay open, and nothing that is unsafe to repeat is retried.</p>
        <//>`}
    </div>`;
}
