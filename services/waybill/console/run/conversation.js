// Who said what to whom in a run.
import { call } from "../lib/api.js";
import { plural } from "../lib/format.js";
import { refresh, useLoad } from "../lib/live.js";
import { here } from "../lib/route.js";
import { classes, html, useLayoutEffect, useRef, useState } from "../lib/view.js";
import { Icon } from "../parts/icon.js";
import { Empty, Loaded, Moment } from "../parts/notices.js";
import { Say } from "../parts/talking.js";

const SHOWN = 300;
const MOST_PAGES = 25; // at one go
const FOLDED_CHARS = 600;
const NEAR_PIXELS = 400;
const SHOWN_ITEMS = 2;
const TONES = { failure: "bad", review: "warn", question: "warn", answer: "good" };

const isRoutine = (kind) => kind === "dispatch" || kind === "result";

/** The for_each that a routine message of a later item is counted under. */
function foldOf({ kind, step_id }) {
  const isLater = [...(step_id ?? "").matchAll(/\[(\d+)\]/g)].some(([, index]) => index >= SHOWN_ITEMS);
  return isLater && isRoutine(kind) && step_id.split("[")[0];
}

const isHousekeeping = ({ speaker, addressee, kind }) => isRoutine(kind) && [speaker, addressee].includes("merge");

/** Reads on from where it stopped, until it has `wanted` messages or all that there are. */
async function loadMessages(runId, wanted, earlier = { messages: [], folded: new Map(), seq: 0 }) {
  const [messages, folded] = [[...earlier.messages], new Map(earlier.folded)];
  let [seq, more] = [earlier.seq, true];
  for (let pages = 0; more && messages.length <= wanted && pages < MOST_PAGES; pages++) {
    const page = await call("conversation", { run_id: runId, after: seq });
    ({ seq, more } = page);
    for (const message of page.messages) {
      if (isHousekeeping(message)) continue;
      const fold = foldOf(message);
      if (!fold || !folded.has(fold)) messages.push({ ...message, fold });
      if (fold) folded.set(fold, (folded.get(fold) ?? 0) + 1);
    }
  }
  return { messages, folded, seq, more };
}

const hueOf = (name) => [...name].reduce((hue, letter) => (hue * 31 + letter.codePointAt(0) * 47) % 360, 7);

function Avatar({ name }) {
  const icon = new Map([["user", "person"], ["orchestrator", "runs"]]).get(name);
  return html`
    <span class=${classes("avatar", icon && name)} style=${{ "--hue": hueOf(name) }} aria-hidden="true">
      ${icon ? html`<${Icon} name=${icon} />` : name.slice(0, 2)}
    </span>`;
}

const StepLink = ({ id }) => id && html`<a class="mono" data-row href=${here({ step: id })}>${id}</a>`;

function Message({ message: { at, speaker, addressee, kind, text, step_id } }) {
  const [isWhole, setWhole] = useState(false);
  if (kind === "notice") return html`<li class="aside wording">${text}</li>`;
  const mention = `@${addressee} `;
  const said = text.startsWith(mention) ? text.slice(mention.length) : text;
  const isCut = !isWhole && said.length > FOLDED_CHARS;
  return html`
    <li class="message">
      <${Avatar} name=${speaker} />
      <div class="grow">
        <p class="meta">
          <span><strong>${speaker}</strong> <span class="muted">to ${addressee}</span></span>
          <${StepLink} id=${step_id} /><span class="faint"><${Moment} at=${at} /></span>
        </p>
        <p class=${classes("said wording", kind === "dispatch" && kind, TONES[kind] && `tinted tone-${TONES[kind]}`, /^[[{]/.test(said) && "mono")}>
          ${isCut ? `${said.slice(0, FOLDED_CHARS)}… ` : said}
          ${isCut && html`<button class="link" onClick=${() => setWhole(true)}>Show all</button>`}
        </p>
      </div>
    </li>`;
}

/** A reader who is near the end, or has just spoken, is kept at the end. */
function useFollowing(messages) {
  const [list, before] = [useRef(), useRef()];
  useLayoutEffect(() => {
    const view = list.current?.parentElement;
    const isNear = view && view.scrollHeight - view.scrollTop - view.clientHeight < NEAR_PIXELS;
    if (view && before.current && (isNear || messages.at(-1).kind === "follow_up")) view.scrollTop = view.scrollHeight;
    before.current = messages?.length;
  }, [messages?.length]);
  return list;
}

export function Conversation({ run, every }) {
  const [shown, setShown] = useState(SHOWN);
  const loaded = useLoad(run.id, (earlier) => loadMessages(run.id, shown, earlier), every);
  const list = useFollowing(loaded.data?.messages);
  const readOn = () => (setShown(shown + SHOWN), setTimeout(refresh));
  return html`
    <${Loaded} from=${loaded}>${({ messages, folded, more }) => html`
      ${!messages.length && html`<${Empty} icon="chat" title="Nothing has been said yet" />`}
      <ol class="conversation" ref=${list}>
        ${messages.slice(0, shown).map((message) => message.fold
          ? html`<li key=${message.seq} class="aside">${plural(folded.get(message.fold), "more message")} about the items of <${StepLink} id=${message.fold} /></li>`
          : html`<${Message} key=${message.seq} message=${message} />`)}
      </ol>
      ${(more || messages.length > shown) && html`<button class="button" onClick=${readOn}>Show later messages</button>`}
      <${Say} runId=${run.id} speakers=${messages.map((message) => message.speaker)} />`}
    <//>`;
}
