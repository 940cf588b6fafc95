// Asking the commander for something, and following up. Neither is offered if the team has nobody who could answer.
import { call } from "../lib/api.js";
import { ONCE, useOperation } from "../lib/live.js";
import { runLink } from "../lib/route.js";
import { html, useMemo, useState } from "../lib/view.js";
import { Button, useAction } from "./action.js";
import { Dialog } from "./dialog.js";
import { Problem } from "./notices.js";

const useAgents = () => useOperation("team/show", {}, ONCE).data?.agents ?? {};

/** It stays while the text does, so that sending again after an outage says nothing twice. */
const useKey = (text) => useMemo(() => crypto.getRandomValues(new BigUint64Array(1))[0].toString(16), [text]);

export function Say({ runId, speakers }) {
  const agents = useAgents();
  const [text, setText] = useState("");
  const [action, key] = [useAction(), useKey(text)];
  const canHear = ([name, { model, cli }]) =>
    name === "commander" || (name !== "organizer" && (model || cli) && speakers.includes(name));
  const hearers = Object.entries(agents).filter(canHear).map(([name]) => name);
  function submit(event) {
    event.preventDefault();
    const to = event.target.elements.to.value;
    action.run(() => call("say", { run_id: runId, text, to, key }).then(() => setText("")));
  }
  return hearers.length > 0 && html`
    <form class="card composer" onSubmit=${submit}>
      <textarea class="growing" rows="2" aria-label="Message" placeholder="Follow up…" required value=${text} onInput=${(event) => setText(event.target.value)} />
      <${Problem} error=${action.error} />
      <div class="answers">
        <select name="to" aria-label="To">
          ${hearers.map((name) => html`<option key=${name} value=${name} defaultSelected=${name === "commander"}>To ${name}</option>`)}
        </select>
        <${Button} needs="submit" action=${action} kind="primary" type="submit">Send<//>
      </div>
    </form>`;
}

function AskDialog({ onClose }) {
  const [goal, setGoal] = useState("");
  const [approves, setApproves] = useState(true);
  const id = `ask-${useKey(`${approves} ${goal}`)}`;
  const work = () => call("ask", { id, goal, approve_plans: approves }).then(() => void (location.hash = runLink(id, null, "conversation")));
  return html`
    <${Dialog} title="Ask the commander" confirm=${{ label: "Ask", kind: "primary", work }} onClose=${onClose}>
      <textarea rows="4" aria-label="Goal" placeholder="What is to be done?" value=${goal} onInput=${(event) => setGoal(event.target.value)} />
      <label class="tick"><input type="checkbox" checked=${approves} onChange=${() => setApproves(!approves)} />Show me each plan before it runs</label>
    <//>`;
}

export function Ask() {
  const [isOpen, setOpen] = useState(false);
  return useAgents().commander && html`
    <${Button} needs="submit" kind="primary" icon="chat" onClick=${() => setOpen(true)}>Ask<//>
    ${isOpen && html`<${AskDialog} onClose=${() => setOpen(false)} />`}`;
}
