// A change to a repository, file by file.
import { MAX_SHOWN_BYTES } from "../lib/artifacts.js";
import { bytes, count, plural } from "../lib/format.js";
import { parsePatch } from "../lib/patch.js";
import { html, useMemo, useState } from "../lib/view.js";
import { Icon } from "./icon.js";
import { Loaded, Notice } from "./notices.js";
import { Badge } from "./state.js";
import { Files, useArtifact } from "./value.js";

const OPEN_LINES = 600; // later files start folded

const Stat = ({ added, removed }) =>
  html`<span class="stat"><ins>+${count(added)}</ins><del>−${count(removed)}</del></span>`;

function FileDiff({ file, startsOpen }) {
  const [isOpen, setOpen] = useState(startsOpen);
  return html`
    <div class="diff-file">
      <button aria-expanded=${isOpen} onClick=${() => setOpen(!isOpen)}>
        <${Icon} name="right" /><span>${file.name}</span><${Stat} ...${file} />
      </button>
      ${isOpen && html`
        <table><tbody>
          ${file.lines.map(({ kind, before, after, text }) => html`
            <tr class=${kind}><td>${before}</td><td>${after}</td><td>${text}</td></tr>`)}
        </tbody></table>`}
    </div>`;
}

function Patch({ text, about }) {
  const files = useMemo(() => parsePatch(text), [text]);
  const sum = (kind) => files.reduce((total, file) => total + file[kind], 0);
  let lines = 0;
  return html`
    <div class="diff" role="group" aria-label="Diff">
      <p>${plural(files.length, "file")} changed <${Stat} added=${sum("added")} removed=${sum("removed")} />${about}</p>
      ${files.map((file) => html`<${FileDiff} file=${file} startsOpen=${(lines += file.lines.length) < OPEN_LINES} />`)}
    </div>`;
}

export function Diff({ file, about }) {
  const isLarge = file.size > MAX_SHOWN_BYTES;
  const loaded = useArtifact(isLarge || !file.size ? null : file);
  if (!file.size) return html`<p class="muted">No file is changed.</p>`;
  if (!isLarge) return html`<${Loaded} from=${loaded}>${(text) => html`<${Patch} text=${text} about=${about} />`}<//>`;
  return html`
    <${Notice} tone="warn">The diff is ${bytes(file.size)}, which is too large to show here.<//>
    <${Files} files=${{ "change.diff": file }} />`;
}

/** A step's commit, as a question shows it. */
export function Change({ change: { step, commit, diff, verified } }) {
  const about = html`
    <span class="mono deadline" title=${commit}>${step} · ${commit.slice(0, 8)}</span>
    <${Badge} state=${verified ? "VERIFIED" : "DONE"}>${verified ? "Verified" : "Not verified"}<//>`;
  return html`<${Diff} file=${diff} about=${about} />`;
}
