// The frame of a page.
import { html, useEffect } from "../lib/view.js";

export const useTitle = (title) => useEffect(() => void (document.title = `${title} · Waybill`), [title]);

export function Page({ title, about, kind = "", action, children }) {
  useTitle(title);
  return html`
    <div class="page ${kind}">
      <header class="page-head"><div><h1>${title}</h1><p class="muted">${about}</p></div>${action}</header>
      ${children}
    </div>`;
}
