"""The check that comes before a step's own, in a repository: it changed something, and only what it may."""

from waybill.contracts.limits import COMMIT_PATH_MATCHES, MAX_FINDINGS
from waybill.contracts.values import Values
from waybill.core import patterns
from waybill.core.computing import TooLarge, compute, is_in_commit
from waybill.core.state import Step
from waybill.core.turn import Turn


def problems(turn: Turn, step: Step) -> list[str]:
    change, writes = step.change, step.writes
    if change is None:
        return [f"it changed nothing, though it is to edit {', '.join(writes)}"]
    allowed = f"outside its writes ({', '.join(writes)})" if writes else "but it has no `writes`, so it is read-only"

    def work(values: Values) -> list[str]:
        paths = values.load(change["paths"])
        if not (isinstance(paths, list) and paths and all(isinstance(path, str) for path in paths)):
            return ["it changed nothing"]
        if is_in_commit(values) and len(paths) * len(writes) > COMMIT_PATH_MATCHES:
            raise TooLarge
        strays = patterns.outside(writes, paths)
        more = f" and {len(strays) - MAX_FINDINGS} more" if len(strays) > MAX_FINDINGS else ""
        return [f"it changed {', '.join(strays[:MAX_FINDINGS])}{more}, {allowed}"] if strays else []

    unresolved = [f"{path} still has conflict markers" for path in change["unresolved"]]
    return [*compute(turn, step, "scope", work), *unresolved]
