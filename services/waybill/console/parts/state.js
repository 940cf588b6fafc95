// How a state looks. It always has a shape and a word as well as a colour.
import { capital, count } from "../lib/format.js";
import { html } from "../lib/view.js";
import { Icon } from "./icon.js";

// In the order of a bar of progress.
const LOOKS = {
  VERIFIED: ["good", "shield"],
  COMPLETED: ["good", "done"],
  DONE: ["done", "done"],
  FAILED: ["bad", "failed"],
  BLOCKED: ["warn", "paused"],
  WORKING: ["busy", "spinner"],
  RUNNING: ["busy", "spinner"],
  ACKNOWLEDGED: ["sent", "sent"],
  REQUESTED: ["sent", "sent"],
  SKIPPED: ["off", "skipped"],
  CANCELLED: ["off", "cancelled"],
  SUPERSEDED: ["off", "retry"],
  PENDING: ["idle", "ring"],
};

export const toneOf = (state) => `tone-${LOOKS[state][0]}`;

export const stateName = (state) => capital(state.toLowerCase());

export const StateIcon = ({ state }) => html`
  <span class="state-icon ${toneOf(state)}" role="img" aria-label=${stateName(state)} title=${stateName(state)}>
    <${Icon} name=${LOOKS[state][1]} />
  </span>`;

export const Badge = ({ state, children }) => html`
  <span class="badge ${toneOf(state)}"><${Icon} name=${LOOKS[state][1]} />${children ?? stateName(state)}</span>`;

/** Done is not verified, and must not pass for it. */
export function stepLabel({ id = "", state, final, agent }) {
  const needsNoCheck = final && (agent === "user" || /:\d+$/.test(id)); // an answer, or a helper such as a check
  if (state !== "DONE" || needsNoCheck) return stateName(state);
  return final ? "Done, unchecked" : "Done, being checked";
}

export const inOrder = (tally) => Object.keys(LOOKS).flatMap((state) => (tally[state] ? [[state, tally[state]]] : []));

export const tallyText = (tally) =>
  inOrder(tally).map(([state, number]) => `${count(number)} ${state.toLowerCase()}`).join(", ");

export const finishedOf = (tally) => (tally.DONE ?? 0) + (tally.VERIFIED ?? 0) + (tally.SKIPPED ?? 0);

export const TallyBar = ({ tally, total }) => html`
  <span class="bar" role="img" aria-label=${tallyText(tally)} title=${tallyText(tally)}>
    ${inOrder(tally).map(([state, number]) => state !== "PENDING" && html`
      <span key=${state} class=${toneOf(state)} style=${{ width: `${(100 * number) / total}%` }} />`)}
  </span>`;
