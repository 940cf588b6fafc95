// Signing in, with the link that `waybill up` prints or with a token.
import { call, request } from "../lib/api.js";
import { link, replace } from "../lib/route.js";
import { credential, signIn, whySignedOut } from "../lib/session.js";
import { useStore } from "../lib/store.js";
import { html, useEffect } from "../lib/view.js";
import { useAction } from "../parts/action.js";
import { Logo } from "../parts/icon.js";
import { Notice, Problem, Prose } from "../parts/notices.js";
import { useTitle } from "../parts/page.js";

export function FollowLink({ code }) {
  useEffect(() => {
    request("sign-in", { method: "POST", secret: encodeURIComponent(code) })
      .then(async (response) => signIn((await response.json()).session, { inAllTabs: true }))
      .catch((error) => credential.get() || whySignedOut.set(error.message))
      .finally(() => replace(link([])));
  }, [code]);
  return null;
}

async function check(secret) {
  const wrong = new Error("This token is wrong, has expired or has been revoked.");
  if (!/^[ -~]+$/.test(secret)) throw wrong; // a header takes nothing else
  await call("whoami", {}, { secret }).catch((error) => Promise.reject(error.status === 401 ? wrong : error));
}

export function SignIn() {
  useTitle("Sign in");
  const action = useAction();
  const why = useStore(whySignedOut);
  function submit(event) {
    event.preventDefault();
    const { token, stay } = event.target.elements;
    const secret = token.value.trim().replace(/^.*WAYBILL_TOKEN=/, ""); // the whole line may have been pasted
    action.run(() => check(secret).then(() => signIn(secret, { inAllTabs: stay.checked })));
  }
  return html`
    <main class="sign-in">
      <form class="card" onSubmit=${submit}>
        <${Logo} size="40" />
        <h1>Sign in to Waybill</h1>
        <p class="muted">Open the link that <code>waybill up</code> or <code>waybill console</code> prints, or paste a token.</p>
        ${why && !action.error && html`<${Notice} tone="warn" role="status"><${Prose} text=${why} /><//>`}
        <${Problem} error=${action.error} />
        <div class="field">
          <label for="token">Token</label>
          <input id="token" type="password" autocomplete="off" required autofocus />
        </div>
        <label class="tick"><input type="checkbox" name="stay" />Stay signed in on this browser</label>
        <button class="button primary" disabled=${action.isBusy}>Sign in</button>
      </form>
    </main>`;
}
