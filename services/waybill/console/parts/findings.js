// Checks' verdicts, and what they found.
import { html } from "../lib/view.js";
import { Icon } from "./icon.js";

export const Findings = ({ findings }) =>
  findings.length > 0 && html`
    <ul class="findings">
      ${findings.map(({ problem, evidence, blocking }) => html`
        <li class=${blocking ? "tone-bad" : "tone-idle"}>
          <p>${problem}${!blocking && html` <span class="tag">Not blocking</span>`}</p>
          ${evidence && html`<p class="mono muted">${evidence}</p>`}
        </li>`)}
    </ul>`;

export const Checks = ({ checks }) => html`
  <ul class="checks">
    ${checks.map(({ check, by, subject, passed, findings }) => html`
      <li>
        <span class="state-icon ${passed ? "tone-good" : "tone-bad"}"><${Icon} name=${passed ? "shield" : "failed"} /></span>
        <div>
          <p class="mono">${check}</p>
          <p class="muted">
            ${passed ? "Passed" : "Failed"} by ${by}, on output <span class="mono" title=${subject}>${subject.slice(0, 10)}</span>
          </p>
          <${Findings} findings=${findings} />
        </div>
      </li>`)}
  </ul>`;
