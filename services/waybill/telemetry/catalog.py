"""Every metric, with its labels and meaning. No label holds a run, a step, or any text that a plan can choose."""

from typing import Literal, NamedTuple


class Metric(NamedTuple):
    kind: Literal["counter", "gauge", "histogram"]
    labels: tuple[str, ...]  # after `project`
    meaning: str


_AGENT = ("agent",)

METRICS = {
    "waybill_backlog_steps": Metric("gauge", _AGENT, "Steps that are ready or running"),
    "waybill_ready_steps": Metric("gauge", _AGENT, "Steps that wait for nothing but a worker"),
    "waybill_running_steps": Metric("gauge", _AGENT, "Steps that a worker owns"),
    "waybill_held_steps": Metric("gauge", _AGENT, "Steps that wait for a scope, key, rate, limit or budget"),
    "waybill_mailbox_depth": Metric("gauge", _AGENT, "Requests that were mailed and are not yet accepted"),
    "waybill_mailbox_age_seconds": Metric("gauge", _AGENT, "The age of the oldest such request"),
    "waybill_workers": Metric("gauge", _AGENT, "Live workers that serve the agent"),
    "waybill_outbox_messages": Metric("gauge", (), "Committed messages that are not yet known to be sent"),
    "waybill_outbox_lag_seconds": Metric("gauge", (), "The age of the oldest such message"),
    "waybill_dead_letters": Metric("gauge", (), "Dead letters that nobody has retried or dropped"),
    "waybill_open_runs": Metric("gauge", (), "Runs that have not ended"),
    "waybill_transitions_total": Metric("counter", ("agent", "state"), "Steps that entered a state"),
    "waybill_runs_total": Metric("counter", ("state",), "Runs that ended"),
    "waybill_duplicates_dropped_total": Metric("counter", (), "Reports that the inbox had already seen"),
    "waybill_stale_writes_fenced_total": Metric("counter", _AGENT, "Results and calls of attempts that were closed"),
    "waybill_lease_expiries_total": Metric("counter", _AGENT, "Attempts taken from a silent worker"),
    "waybill_dead_lettered_total": Metric("counter", (), "Messages that could not be used, copies included"),
    "waybill_tokens_total": Metric("counter", _AGENT, "Tokens that attempts reported"),
    "waybill_cost_usd_total": Metric("counter", _AGENT, "Cost that attempts reported"),
    "waybill_step_seconds": Metric("histogram", _AGENT, "From an attempt's start to the commit of its end"),
    "waybill_mailbox_wait_seconds": Metric("histogram", _AGENT, "From mailing a request to its grant"),
    "waybill_run_seconds": Metric("histogram", (), "From a run's submission to its end"),
    "waybill_orchestrator_ready": Metric("gauge", (), "1 if /readyz would answer 200"),
    "waybill_worker_ready": Metric("gauge", (), "1 if /readyz would answer 200"),
    "waybill_worker_slots": Metric("gauge", _AGENT, "Attempts that this worker may run at once"),
    "waybill_worker_busy_slots": Metric("gauge", _AGENT, "Slots that are taken"),
    "waybill_worker_attempts_total": Metric("counter", ("agent", "outcome"), "Attempts that ended here"),
    "waybill_worker_attempt_seconds": Metric("histogram", _AGENT, "How long they ran"),
}
