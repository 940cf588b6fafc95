"""The log lines of a commit."""

from waybill.core.notes import Notes
from waybill.core.turn import Changes
from waybill.ledger.dead_letters import DeadLetter
from waybill.logs import log
from waybill.orchestrator.tracing import trace_id_of
from waybill.telemetry.envelopes import ids_in, ids_of


def tell_of_trouble(project: str, changes: Changes, notes: Notes, letters: list[DeadLetter]) -> None:
    for letter in letters:
        ids = ids_in(letter.message) | {"project": project}
        log().warning("a message became a dead letter", letter=letter.id, reason=letter.reason, **ids)
    for report in notes.fenced:
        log().info("a closed attempt's report was fenced", worker=report.reply_to, **ids_of(report))
    for step in notes.lost:
        trace = {"trace_id": trace_id_of(project, changes.runs[step.run_id])} if notes.is_traced else {}
        log().warning(
            "a lease expired",
            worker=step.owner,
            project=project,
            task_id=step.task_id,
            run_id=step.run_id,
            step_id=step.id,
            correlation_id=f"{step.task_id}#{step.dispatch}",
            owner_epoch=step.epoch,
            **trace,
        )
