"""What must hold in every world, whatever its plans and agents. Checkers never call the rules that they judge."""

from tests.simulator.invariants.accounts import Inbox, Usage
from tests.simulator.invariants.attempts import Attempts, Capabilities, States
from tests.simulator.invariants.base import Checker, Violation
from tests.simulator.invariants.effects import Effects, UnsafeSteps
from tests.simulator.invariants.leases import PaidWork, Takeover
from tests.simulator.invariants.resources import Bounds, Replay

CHECKERS = (States, Attempts, Capabilities, Effects, UnsafeSteps, Usage, Inbox, PaidWork, Takeover, Bounds, Replay)

__all__ = ["CHECKERS", "Checker", "Violation"]
