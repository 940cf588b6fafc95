// Calls the orchestrator's operations, which are those that the command line calls.
import { route } from "./route.js";
import { credential, signOut } from "./session.js";

export class Refusal extends Error {
  constructor(status, message) {
    super(message);
    this.status = status;
  }

  /** The same request may work later. */
  get isOutage() {
    return this.status === 0 || this.status === 429 || this.status >= 502;
  }
}

export async function request(path, { secret = credential.get(), ...options } = {}) {
  const { project } = route.get().query;
  const headers = { Authorization: `Bearer ${secret}`, "Content-Type": "application/json" };
  if (project) headers["Waybill-Project"] = encodeURIComponent(project);
  const response = await fetch(path, { headers, cache: "no-store", ...options }).catch(() => {
    throw new Refusal(0, "The orchestrator cannot be reached.");
  });
  if (response.ok) return response;
  const { error, rule } = await response.json().catch(() => ({}));
  if (response.status === 401 && secret === credential.get()) signOut(rule === "token" ? "Your session has ended. Sign in again." : error);
  throw new Refusal(response.status, error ?? `The server answered ${response.status}.`);
}

/** The numbers that `isKept` picks are written out again as they came. */
export const parseKeeping = (text, isKept) =>
  JSON.parse(text, (_, value, context) => (typeof value === "number" && JSON.rawJSON && isKept(value) ? JSON.rawJSON(context.source) : value));

// An id of 20 digits is not a double.
export const parse = (text) =>
  /\d{16}/.test(text) ? parseKeeping(text, (number) => Math.abs(number) > Number.MAX_SAFE_INTEGER) : JSON.parse(text);

export async function call(operation, input = {}, options = {}) {
  const response = await request(`v1/${operation}`, { method: "POST", body: JSON.stringify(input), ...options });
  return parse(await response.text());
}
