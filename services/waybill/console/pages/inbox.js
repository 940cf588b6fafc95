// The first page: what needs a person.
import { count } from "../lib/format.js";
import { link } from "../lib/route.js";
import { html } from "../lib/view.js";
import { totalOf } from "../parts/kinds.js";
import { Letters } from "../parts/letters.js";
import { Empty, Loaded, Section } from "../parts/notices.js";
import { Page } from "../parts/page.js";
import { Questions } from "../parts/question.js";
import { StuckList } from "../parts/stuck.js";

function Waiting({ attention }) {
  const { questions, total_questions: asked, stuck, dead_letters: letters } = attention;
  if (!totalOf(attention)) {
    return html`
      <${Empty} icon="check" tone="good" title="Nothing needs you">
        <p>Approvals, questions, stuck steps and dead letters appear here as they arise.</p>
        <a class="button" href=${link(["runs"])}>See the runs</a>
      <//>`;
  }
  return html`
    ${questions.length > 0 && html`
      <${Section} title="Waiting for you" total=${asked}>
        <${Questions} questions=${questions} />
        ${asked > questions.length && html`<p class="muted">${count(asked - questions.length)} more appear as you answer these.</p>`}
      <//>`}
    ${stuck.length > 0 && html`<${Section} title="Stuck" total=${stuck.length}><${StuckList} stuck=${stuck} /><//>`}
    ${letters > 0 && html`<${Section} title="Dead letters" total=${letters}><${Letters} total=${letters} /><//>`}`;
}

export const Inbox = ({ attention }) => html`
  <${Page} title="Inbox" about="What cannot go on without a person" kind="narrow">
    <${Loaded} from=${attention}>${(data) => html`<${Waiting} attention=${data} />`}<//>
  <//>`;
