// Reads a unified diff. Every line is kept, so that nothing a person approves can be hidden from them.
const HUNK = /^@@ -(\d+)(?:,(\d+))? \+(\d+)(?:,(\d+))? @@/;
const ROUTINE = /^(index [\da-f.]+( \d+)?$|--- |\+\+\+ )/; // these only repeat the file's heading

function nameOf(heading) {
  const names = heading.slice("diff --git ".length);
  const [before, after] = [names.slice(2, (names.length - 1) / 2), names.slice((names.length + 5) / 2)];
  return before === after ? after : names;
}

/** Files, each with `name`, `added`, `removed` and `lines` of `kind`, `before`, `after` and `text`. */
export function parsePatch(patch) {
  const files = [];
  let [before, after, beforeLeft, afterLeft] = [0, 0, 0, 0];
  for (const text of patch.replace(/\n$/, "").split("\n")) {
    const isHeading = text.startsWith("diff --git ");
    if (isHeading || !files.length) {
      files.push({ name: isHeading ? nameOf(text) : "Changes", added: 0, removed: 0, lines: [] });
      beforeLeft = afterLeft = 0;
      if (isHeading) continue;
    }
    const file = files.at(-1);
    const hunk = HUNK.exec(text);
    if (hunk) {
      [before, beforeLeft, after, afterLeft] = hunk.slice(1).map((number) => Number(number ?? 1));
      file.lines.push({ kind: "hunk", text });
    } else if ((beforeLeft > 0 || afterLeft > 0) && !text.startsWith("\\")) {
      const line = { kind: { "+": "added", "-": "removed" }[text[0]] ?? "kept", text };
      if (line.kind !== "added") [line.before, beforeLeft] = [before++, beforeLeft - 1];
      if (line.kind !== "removed") [line.after, afterLeft] = [after++, afterLeft - 1];
      if (line.kind !== "kept") file[line.kind] += 1;
      file.lines.push(line);
    } else if (!ROUTINE.test(text)) {
      file.lines.push({ kind: "note", text });
    }
  }
  return files;
}
