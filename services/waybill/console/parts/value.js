// Inputs, outputs, logs and files.
import { parse } from "../lib/api.js";
import { artifactText, MAX_SHOWN_BYTES, saveArtifact } from "../lib/artifacts.js";
import { bytes, count } from "../lib/format.js";
import { ONCE, useLoad } from "../lib/live.js";
import { classes, html, useLayoutEffect, useRef, useState } from "../lib/view.js";
import { Copy, IconButton, useAction } from "./action.js";
import { Icon } from "./icon.js";
import { Loaded, Problem } from "./notices.js";

const FIRST_CHARS = 20_000;
const JSON_TOKEN = /("(?:[^"\\]|\\.)*":?|\btrue\b|\bfalse\b|\bnull\b|-?\d[\d.e+-]*)/;
const COLOURS = /\x1b\[[\d;]*[mK]/g;

function tokenKind(token) {
  if (!token.startsWith('"')) return "json-word";
  return token.endsWith(":") ? "json-key" : "json-string";
}

const coloured = (json) =>
  json.split(JSON_TOKEN).map((part, place) => (place % 2 ? html`<span class=${tokenKind(part)}>${part}</span>` : part));

export function Text({ text, isJson, kind }) {
  const [isWhole, setWhole] = useState(false);
  const shown = isWhole ? text : text.slice(0, FIRST_CHARS);
  return html`
    <div class=${classes("code", kind)}>
      <pre tabindex="0">${isJson && shown.length <= FIRST_CHARS ? coloured(shown) : shown}</pre>
      <${Copy} text=${text} label="Copy" />
      ${shown.length < text.length && html`
        <button class="more" onClick=${() => setWhole(true)}>Show all ${count(text.length)} characters</button>`}
    </div>`;
}

export const Data = ({ data }) =>
  typeof data === "string" && data ? html`<${Text} text=${data} />` : html`<${Text} text=${JSON.stringify(data, null, 2)} isJson />`;

/** Inline, or in the artifact store. */
export const Value = ({ value }) =>
  "data" in value
    ? html`<${Data} data=${value.data} />`
    : html`<${Files} files=${{ "value.json": value }} show=${(text) => html`<${Data} data=${parse(text)} />`} />`;

export const outputOf = (result) => result.output_ref ?? (result.output === null ? null : { data: result.output });

/** It follows the end, unless the reader has scrolled away from it. */
export function LiveText({ text }) {
  const pane = useRef();
  const follows = useRef(true);
  useLayoutEffect(() => void (follows.current && (pane.current.scrollTop = pane.current.scrollHeight)), [text]);
  const onScroll = ({ target }) => (follows.current = target.scrollTop + target.clientHeight > target.scrollHeight - 8);
  return html`<div class="code terminal"><pre ref=${pane} tabindex="0" onScroll=${onScroll}>${text.replace(COLOURS, "")}</pre></div>`;
}

export const useArtifact = (file) => useLoad(file?.sha256, () => artifactText(file), ONCE);

const asText = (text) =>
  text.includes("\0") ? html`<p class="muted">This is not text. Download it.</p>` : html`<${Text} text=${text.replace(COLOURS, "")} />`;

function File({ name, file, show }) {
  const [isOpen, setOpen] = useState(false);
  const loaded = useArtifact(isOpen ? file : null);
  const action = useAction();
  return html`
    <li>
      <div class="file">
        <button disabled=${file.size > MAX_SHOWN_BYTES} aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
          <${Icon} name="file" /><span class="clip">${name}</span><span class="muted">${bytes(file.size)}</span>
        </button>
        <${IconButton} icon="download" label="Download ${name}" onClick=${() => action.run(() => saveArtifact(file, name))} />
      </div>
      <${Problem} error=${action.error} />
      ${isOpen && html`<${Loaded} from=${loaded}>${show}<//>`}
    </li>`;
}

export const Files = ({ files, show = asText }) => Object.keys(files).length > 0 && html`
  <ul class="files">
    ${Object.entries(files).map(([name, file]) => html`<${File} key=${name} name=${name} file=${file} show=${show} />`)}
  </ul>`;
