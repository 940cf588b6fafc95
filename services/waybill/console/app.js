// Starts the console: signs in, finds out who that is, and shows the pages.
import { call } from "./lib/api.js";
import { onKey } from "./lib/keys.js";
import { ONCE, useLoad } from "./lib/live.js";
import { route } from "./lib/route.js";
import { caller, credential, signOut } from "./lib/session.js";
import { useStore } from "./lib/store.js";
import { html, render } from "./lib/view.js";
import { FollowLink, SignIn } from "./pages/sign_in.js";
import { Empty, Loaded, Prose } from "./parts/notices.js";
import { Shell } from "./shell.js";

/** As for a link into a project that is not the token's. */
const Refused = ({ error }) => html`
  <${Empty} icon="lock" tone="bad" title="Not allowed">
    <p role="alert"><${Prose} text=${error.message} /></p>
    <div class="answers">
      <button class="button" onClick=${() => signOut()}>Use another token</button>
      <a class="button" href="#/">Go to your inbox</a>
    </div>
  <//>`;

function App() {
  const { parts, query } = useStore(route);
  const secret = useStore(credential);
  const code = parts[0] === "sign-in" && parts[1];
  const key = !code && secret && `${query.project} ${secret}`;
  const who = useLoad(key, () => call("whoami"), ONCE);
  if (code) return html`<${FollowLink} code=${code} />`;
  if (!secret) return html`<${SignIn} />`;
  if (who.error && !who.error.isOutage) return html`<${Refused} error=${who.error} />`;
  caller.set(who.data);
  return html`<${Loaded} from=${who}>${() => html`<${Shell} key=${key} />`}<//>`;
}

addEventListener("keydown", onKey);
render(html`<${App} />`, document.getElementById("app"));
