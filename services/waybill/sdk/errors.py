"""What `run` raises, so that a run with no output is never taken for one whose output is None."""

from waybill.contracts.errors import WaybillError
from waybill.contracts.receipt import RunState
from waybill.operations.results import RunResult


class RunIncomplete(WaybillError):
    def __init__(self, result: RunResult) -> None:
        super().__init__(result)
        self.result = result

    def __str__(self) -> str:
        run = self.result
        asked = [f"\n{each.step_id}: {each.text}" for each in run.questions[:5]]
        return "".join([f"run {run.id} is {run.state}", f": {run.error}" if run.error else "", *asked])


class RunFailed(RunIncomplete):
    """The run failed or was cancelled."""


class RunBlocked(RunIncomplete):
    """The run waits for a person: to approve, to fill in a form, or to decide about a step that failed."""


def completed(result: RunResult) -> RunResult:
    if result.state != RunState.COMPLETED:
        raise (RunBlocked if result.state == RunState.BLOCKED else RunFailed)(result)
    return result
