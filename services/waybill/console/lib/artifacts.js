// An artifact is shown as text or saved as bytes. It is never opened as a page.
import { request } from "./api.js";

export const MAX_SHOWN_BYTES = 2 * 1024 * 1024;

export const artifactText = async ({ sha256 }) => (await request(`v1/artifacts/${sha256}`)).text();

export async function saveArtifact({ sha256 }, name) {
  const bytes = await (await request(`v1/artifacts/${sha256}`)).blob();
  const href = URL.createObjectURL(bytes.slice(0, bytes.size, "application/octet-stream"));
  Object.assign(document.createElement("a"), { href, download: name.split("/").at(-1) }).click();
  URL.revokeObjectURL(href);
}
