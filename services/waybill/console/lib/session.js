// The credential. It goes in a header and never in a cookie, so no other site or port can make the browser send it.
import { store } from "./store.js";

const KEY = "waybill.credential";
const stored = () => sessionStorage.getItem(KEY) ?? localStorage.getItem(KEY);

export const credential = store(stored());
export const caller = store(null);
export const whySignedOut = store(null);

addEventListener("storage", () => stored() !== credential.get() && credential.set(stored()));

export function signIn(secret, { inAllTabs }) {
  sessionStorage.removeItem(KEY);
  (inAllTabs ? localStorage : sessionStorage).setItem(KEY, secret);
  whySignedOut.set(null);
  credential.set(secret);
}

export function signOut(why = null) {
  sessionStorage.removeItem(KEY);
  localStorage.removeItem(KEY);
  whySignedOut.set(why);
  credential.set(null);
}

/** Why the caller may not do what needs this role, or null. The server decides; this only spares a click. */
export function lacking(role) {
  const { actor, roles } = caller.get();
  return roles.includes(role) ? null : `This needs the role “${role}”, and ${actor} has only ${roles.join(", ")}.`;
}
