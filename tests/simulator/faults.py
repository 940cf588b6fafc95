"""Each fault strikes a world, and may return what mends it. The storm decides when."""

from functools import partial

from waybill.contracts.topology import REPORTS, Speaker, mailbox

from tests.simulator.clock import finish
from tests.simulator.network import PROJECT, Message
from tests.simulator.orchestrator import CRASH_POINTS, UNSURE
from tests.simulator.sketches import AGENTS, CAPABILITY


def crash_worker(storm):
    storm.victim().crash()


def freeze_worker(storm):
    (worker := storm.victim()).freeze()
    return worker.thaw


def cut_worker_off(storm):
    (worker := storm.victim()).cut()
    return worker.reconnect


def shut_worker_down(storm):
    protocol = (worker := storm.victim()).protocol
    storm.world.choose([protocol.drain, protocol.interrupt])()
    return lambda: worker.alive and worker.crash()


def fail_commit(storm):
    storm.orchestrator().fails_at = storm.world.choose([*CRASH_POINTS, UNSURE])


def crash_orchestrator(storm):
    storm.orchestrator().crash()


def freeze_orchestrator(storm):
    (orchestrator := storm.orchestrator()).freeze()
    return orchestrator.thaw


def stop_broker(storm):
    network = storm.world.network
    network.broker_up = False

    def mend():
        network.broker_up = True
        network.flow()

    return mend


def stop_lease_store(storm):
    storm.world.network.leases_up = False
    return partial(setattr, storm.world.network, "leases_up", True)


def stop_database(storm):
    storm.world.database.up = False

    def mend():
        storm.world.database.up = True
        storm.world.emit("fault", "database is back", "")

    return mend


def wipe_lease_store(storm):
    storm.world.network.beats.clear()


def delete_mailboxes(storm):
    storm.world.network.mailboxes.clear()


def sleep_machine(storm):
    storm.world.sleep(storm.world.choose([3, 60, 5 * 3600]), visibly=storm.world.choose([True, False]))


def prune_messages(storm):
    # An impostor with a pruned id would pass for the original, so the two faults never share a world.
    if reuse_message_id not in storm.kinds and storm.world.database.up:
        finish(storm.world.ledger.upkeep.prune_messages(storm.world.clock.time() + 1))
        storm.world.emit("inbox_pruned")


def repeat_old_message(storm):
    if storm.posted:
        network, message = storm.world.choose(storm.posted)
        network.arrive(message)


def reuse_message_id(storm):
    if storm.admitted:
        network, item = storm.world.choose(storm.admitted)
        network.arrive(Message(REPORTS, item.payload, item.speaker).altered(traceparent="another"))


def forge_sender(storm):
    storm.forges_next = True


def send_garbage(storm):
    choose = storm.world.choose
    body = choose([b"", b"\xff", b"{", b'{"schema_version":"2.0"}'])
    storm.world.network.arrive(Message(choose([REPORTS, mailbox(PROJECT, choose(AGENTS))]), body, Speaker()))


def redefine_agent(storm):
    storm.change_agent(env=[f"V{storm.world.random.randrange(1000)}"])


def revoke_capability(storm):
    agent = storm.change_agent(capabilities=[])
    return lambda: storm.change_agent(agent, capabilities=[CAPABILITY])


ANYWHERE = (crash_worker, fail_commit, stop_database, sleep_machine, prune_messages, repeat_old_message)
IN_A_FLEET = (
    *ANYWHERE,
    *(freeze_worker, cut_worker_off, fail_commit) * 3,  # more often, since most races need one of these
    *(freeze_worker, cut_worker_off, shut_worker_down, crash_orchestrator, freeze_orchestrator),
    *(stop_broker, stop_lease_store, wipe_lease_store, delete_mailboxes),
    *(reuse_message_id, forge_sender, send_garbage, redefine_agent, revoke_capability),
)
