// Starts the console: signs in, finds out who that is, and shows the pages.
import { call } from "./lib/api.js";
import { onKey } from "./lib/keys.js";
import { ONCE, useLoad } from "./lib/live.js";
import { route } from "./lib/route.js";
import { caller, credential } from "./lib/session.js";
import { useStore } from "./lib/store.js";
import { html, render } from "./lib/view.js";
import { FollowLink, SignIn } from "./pages/sign_in.js";
import { Loaded } from "./parts/notices.js";
import { Shell } from "./shell.js";

function App() {
  const { parts, query } = useStore(route);
  const secret = useStore(credential);
  const code = parts[0] === "sign-in" && parts[1];
  const key = !code && secret && `${query.project} ${secret}`;
  const who = useLoad(key, () => call("whoami"), ONCE);
  if (code) return html`<${FollowLink} code=${code} />`;
  if (!secret) return html`<${SignIn} />`;
  caller.set(who.data);
  return html`<${Loaded} from=${who}>${() => html`<${Shell} key=${key} />`}<//>`;
}

addEventListener("keydown", onKey);
render(html`<${App} />`, document.getElementById("app"));
