// Numbers, times and ids, as people read them.
export const count = (number) => number.toLocaleString("en-US");

export const plural = (number, noun) => `${count(number)} ${noun}${number === 1 ? "" : "s"}`;

export const capital = (text) => text.charAt(0).toUpperCase() + text.slice(1);

export function money(dollars) {
  const digits = dollars && dollars < 0.01 ? { maximumSignificantDigits: 2 } : {};
  return dollars.toLocaleString("en-US", { style: "currency", currency: "USD", ...digits });
}

export function bytes(size) {
  const power = Math.min(3, Math.floor(Math.log10(size || 1) / 3));
  return `${Number((size / 1000 ** power).toFixed(1))} ${["B", "kB", "MB", "GB"][power]}`;
}

export function duration(seconds) {
  if (seconds < 0.9995) return `${Math.round(Math.max(0, seconds) * 1000)}ms`;
  if (seconds < 10) return `${Number(seconds.toFixed(1))}s`;
  const whole = Math.round(seconds);
  const parts = [[whole / 86400, "d"], [(whole / 3600) % 24, "h"], [(whole / 60) % 60, "m"], [whole % 60, "s"]];
  const first = parts.findIndex(([amount]) => amount >= 1);
  const shown = parts.slice(first, first + 2).filter(([amount]) => amount >= 1);
  return shown.map(([amount, unit]) => Math.floor(amount) + unit).join(" ");
}

export const amount = (unit, number) => ({ cost_usd: money, timeout: duration })[unit]?.(number) ?? count(number);

/** From ISO 8601 or Unix time. */
export const secondsOf = (moment) => (typeof moment === "number" ? moment : Date.parse(moment) / 1000);

export const now = () => Date.now() / 1000;

export function relative(moment) {
  const ahead = secondsOf(moment) - now();
  const units = [[86400, "day"], [3600, "hour"], [60, "minute"]];
  const [size, unit] = units.find(([size]) => Math.abs(ahead) >= size) ?? [];
  if (!unit) return ahead > 2 ? `in ${duration(Math.round(ahead))}` : "just now";
  return new Intl.RelativeTimeFormat("en").format(Math.round(ahead / size), unit);
}

export const hasEnded = (run) => !["RUNNING", "BLOCKED"].includes(run.state);

export const runSeconds = (run) => (hasEnded(run) ? secondsOf(run.updated_at) : now()) - secondsOf(run.created_at);

/** The run's id and the step's. */
export function splitTask(taskId) {
  const slash = taskId.indexOf("/");
  return [taskId.slice(0, slash), taskId.slice(slash + 1)];
}

export const firstLine = (text) => text.trim().split("\n", 1)[0];
