// Who said what to whom in a run.
import { call } from "../lib/api.js";
import { refresh, useLoad } from "../lib/live.js";
import { here } from "../lib/route.js";
import { classes, html, useState } from "../lib/view.js";
import { Icon } from "../parts/icon.js";
import { Empty, Loaded, Moment } from "../parts/notices.js";

const SHOWN = 200;
const FOLDED_CHARS = 600;
const TONES = { failure: "bad", review: "warn", question: "warn", answer: "good" };

/** Reads on from where it stopped, until it has `wanted` messages or all that there are. */
async function loadMessages(runId, wanted, earlier = { messages: [], seq: 0 }) {
  let { messages, seq } = earlier;
  let more = true;
  while (more && messages.length <= wanted) {
    const page = await call("conversation", { run_id: runId, after: seq });
    [messages, seq, more] = [messages.concat(page.messages), page.seq, page.more];
  }
  return { messages, seq };
}

const hueOf = (name) => [...name].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0) * 47) % 360, 7);

function Avatar({ name }) {
  const icon = { user: "person", orchestrator: "runs" }[name];
  return html`
    <span class=${classes("avatar", icon && name)} style=${{ "--hue": hueOf(name) }} aria-hidden="true">
      ${icon ? html`<${Icon} name=${icon} />` : name.slice(0, 2)}
    </span>`;
}

function Message({ message: { at, speaker, addressee, kind, text, step_id } }) {
  const [isWhole, setWhole] = useState(false);
  const step = step_id && html`<a class="mono" data-row href=${here({ step: step_id })}>${step_id}</a>`;
  if (kind === "notice") return html`<li class="aside"><p class="wording">${text}</p></li>`;
  const said = text.replace(`@${addressee} `, (mention, place) => (place ? mention : ""));
  const isCut = !isWhole && said.length > FOLDED_CHARS;
  return html`
    <li class="message">
      <${Avatar} name=${speaker} />
      <div class="grow">
        <p class="meta"><strong>${speaker}</strong><span class="muted">to ${addressee}</span>${step}<span class="faint"><${Moment} at=${at} /></span></p>
        <p class=${classes("said wording", kind, TONES[kind] && `tinted tone-${TONES[kind]}`, /^[[{]/.test(said) && "mono")}>
          ${isCut ? `${said.slice(0, FOLDED_CHARS)}… ` : said}
          ${isCut && html`<button class="link" onClick=${() => setWhole(true)}>Show all</button>`}
        </p>
      </div>
    </li>`;
}

export function Conversation({ run, every }) {
  const [shown, setShown] = useState(SHOWN);
  const loaded = useLoad(run.id, (earlier) => loadMessages(run.id, shown, earlier), every);
  return html`
    <${Loaded} from=${loaded}>${({ messages }) => html`
      ${!messages.length && html`<${Empty} icon="chat" title="Nothing has been said yet" />`}
      <ol class="conversation">${messages.slice(0, shown).map((message) => html`<${Message} key=${message.seq} message=${message} />`)}</ol>
      ${messages.length > shown && html`<button class="button" onClick=${() => (setShown(shown + SHOWN), refresh())}>Show later messages</button>`}`}
    <//>`;
}
