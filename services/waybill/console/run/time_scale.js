// The axis of a timeline. A long wait for a person is cut short, so that the work around it can be seen.
const CUT_SHARE = 0.14; // of the rest, for each cut
const LABEL_SHARE = 0.08;
const LONG_SECONDS = 30;
const MOST_CUTS = 5;
const STEPS = [0.01, 0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 21600, 43200, 86400];

/** `quiet` are the stretches, as [from, to], in which no agent worked. */
export function timeScale(start, end, quiet) {
  const length = ([from, to]) => to - from;
  const sum = (stretches) => stretches.reduce((total, stretch) => total + length(stretch), 0);
  const least = Math.max(LONG_SECONDS, (end - start - sum(quiet)) / 2);
  const cuts = quiet.filter((stretch) => length(stretch) > least).sort((one, other) => length(other) - length(one)).slice(0, MOST_CUTS);
  const kept = Math.max(end - start - sum(cuts), 0.01);
  const whole = kept * (1 + CUT_SHARE * cuts.length);

  /** From 0 to 1. */
  function place(at) {
    let seconds = at - start;
    for (const cut of cuts) {
      const share = Math.min(1, Math.max(0, (at - cut[0]) / length(cut)));
      seconds -= share * (length(cut) - kept * CUT_SHARE);
    }
    return seconds / whole;
  }

  const step = STEPS.find((each) => whole / each <= 7) ?? Math.ceil(whole / 7 / 86400) * 86400;
  const edges = [start, ...cuts.flat().sort((one, other) => one - other), end];
  const ticks = [];
  for (let stretch = 0; stretch < edges.length; stretch += 2) {
    const first = Math.ceil((edges[stretch] - start) / step);
    for (let tick = first; start + tick * step <= edges[stretch + 1]; tick++) ticks.push(tick * step);
  }
  const hasRoom = (at) => cuts.every(([from]) => from < at || place(from) - place(at) > LABEL_SHARE);
  return { place, ticks: ticks.filter((tick) => hasRoom(start + tick)), cuts };
}
