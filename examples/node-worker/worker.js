// A Waybill worker with one slot, as contracts/README.md describes it.
import { randomUUID } from "node:crypto";
import amqp from "amqplib";

const MAX_INLINE_BYTES = 64 * 1024;

// `work(input, signal)` gives the output, and must stop when the signal aborts.
export async function serve({ url, project, agent, revision, work }) {
  if (!url) throw new Error("set WAYBILL_BROKER_URL to the login that `waybill team apply` printed");
  const id = `${agent}.${randomUUID()}`;
  const userId = decodeURIComponent(new URL(url).username) || "guest";
  const channel = await (await amqp.connect(url)).createChannel();
  let held = null; // the attempt, from its accept until it is settled
  let leaseSeconds = 10;
  let beats = 0;
  let timer;

  function publish(exchange, message) {
    channel.publish(exchange, "", Buffer.from(JSON.stringify(message)), { userId, persistent: true });
  }

  function reply(request, kind, fields) {
    const { task_id, run_id, step_id, dispatch, correlation_id } = request;
    const envelope = {
      ...{ schema_version: "1.0", kind, message_id: randomUUID(), causation_id: request.message_id },
      ...{ project, task_id, run_id, step_id, dispatch, correlation_id },
      ...{ sender: agent, recipient: "orchestrator", reply_to: id, ...fields },
    };
    publish("waybill.reports", envelope);
    return envelope;
  }

  // Any message may be lost, so each beat also repeats the one that awaits an answer.
  function beat() {
    const attempts = {};
    if (held && !held.revoked) {
      attempts[held.request.dispatch] = { task_id: held.request.task_id, agent, running: !held.unanswered };
    }
    publish("waybill.heartbeats", { project, worker: id, count: ++beats, agents: { [agent]: [revision] }, attempts });
    if (held?.unanswered) publish("waybill.reports", held.unanswered);
    clearTimeout(timer);
    timer = setTimeout(beat, (leaseSeconds * 1000) / 5);
  }

  async function takeOne() {
    held = null;
    await channel.consume(`waybill.${project}.agent.${agent}`, async (message) => {
      if (!message) throw new Error("the mailbox is gone");
      await channel.cancel(message.fields.consumerTag); // first, or the acknowledgement would bring another
      const [request] = read(message);
      if (request?.kind !== "step.request" || !request.body) {
        channel.reject(message, false);
        return takeOne();
      }
      channel.ack(message);
      if (request.body.revision !== revision) {
        const detail = `this worker serves ${revision}, not ${request.body.revision}`;
        reply(request, "step.reject", { body: { reason: "revision", detail } });
        return takeOne();
      }
      leaseSeconds = request.body.lease_seconds;
      held = { request };
      beat();
      held.unanswered = reply(request, "step.accept", { input_hash: request.input_hash });
    });
  }

  async function run(attempt, { owner_epoch, timeout_seconds }) {
    const { request } = attempt;
    const stop = (attempt.stop = new AbortController());
    const deadline = setTimeout(() => stop.abort("timeout"), Math.min(timeout_seconds * 1000, 2 ** 31 - 1));
    const started_at = Date.now() / 1000;
    reply(request, "step.started", { owner_epoch, body: { started_at } });
    let [kind, body] = ["step.done", {}];
    try {
      if (!("data" in request.input_ref)) throw new Error("this worker takes no input above 64 KB");
      const json = JSON.stringify((await work(request.input_ref.data, stop.signal)) ?? null, wellFormed);
      if (Buffer.byteLength(json) > MAX_INLINE_BYTES) throw new Error("this worker gives no output above 64 KB");
      body.output = { data: JSON.parse(json) };
    } catch (error) {
      const reason = stop.signal.reason ?? "error";
      [kind, body] = ["step.failed", { reason, error: `${reason}: ${error}`.slice(0, 4000).toWellFormed() }];
    }
    clearTimeout(deadline);
    attempt.unanswered = reply(request, kind, { owner_epoch, body: { started_at, ...body } });
  }

  function hear(order) {
    if (!held || order?.dispatch !== held.request.dispatch || order.task_id !== held.request.task_id) return;
    const answers = held.unanswered && order.causation_id === held.unanswered.message_id;
    if (order.kind === "step.revoke" && held.stop) {
      held.revoked = true;
      held.stop.abort("stopped");
    } else if (order.kind === "step.revoke" || (order.kind === "step.settled" && answers)) {
      takeOne();
    } else if (order.kind === "step.grant" && answers) {
      held.unanswered = null; // so a repeated grant starts nothing
      run(held, order);
    }
  }

  // With its connection goes its queue. It exits, to be started again under a new id.
  channel.on("close", () => process.exit(1));
  const queue = `waybill.${project}.worker.${id}`;
  const limits = { "x-queue-type": "classic", "x-max-length": 10000, "x-max-length-bytes": 536870912 };
  await channel.assertQueue(queue, { durable: false, exclusive: true, autoDelete: true, arguments: limits });
  await channel.consume(queue, (message) => read(message).forEach(hear), { noAck: true });
  await channel.prefetch(1);
  beat();
  await takeOne();
}

// One envelope or an array of them; none if it cannot be read.
function read(message) {
  try {
    return [JSON.parse(message.content)].flat().filter((envelope) => /^1\./.test(envelope.schema_version));
  } catch {
    return [];
  }
}

// Half of a surrogate pair would make the report unreadable.
function wellFormed(_, value) {
  return typeof value === "string" ? value.toWellFormed() : value;
}
