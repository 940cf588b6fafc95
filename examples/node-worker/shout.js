// The agent. Raise the revision here and in the team file together, and no old worker will take a new step.
import { setTimeout as sleep } from "node:timers/promises";
import { serve } from "./worker.js";

async function shout({ text, seconds = 0 }, signal) {
  await sleep(seconds * 1000, null, { signal }); // stands for slow work
  return text.toUpperCase();
}

await serve({
  url: process.env.WAYBILL_BROKER_URL,
  project: process.env.WAYBILL_PROJECT || "default",
  agent: "shout",
  revision: "v1",
  work: shout,
});
console.error("worker ready");
