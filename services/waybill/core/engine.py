"""Runs the rules for a batch of events, stopping whenever they need rows that are not at hand."""

from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import count
from typing import Any

from waybill.contracts.errors import Refused
from waybill.core import (
    dispatch,
    exhaustion,
    people,
    progress,
    provenance,
    recovery,
    replanning,
    reports,
    restoring,
    runs,
    talk,
)
from waybill.core.commands import Adopt, Answer, Cancel, Replan, Restore, Say, SetBudget, Submit
from waybill.core.events import Asked, Backlogged, Computed, Due, Event, Overdue, Received, Stray, Unproven
from waybill.core.slice import Missing, Need
from waybill.core.turn import Turn

RULES_BETWEEN_PAUSES = 128  # a few milliseconds


def _on_backlogged(turn: Turn, event: Backlogged) -> None:
    turn.to_dispatch[event.line] = None


RULES: dict[type, Callable[[Turn, Any], None]] = {
    Received: reports.on_report,
    Due: progress.on_due,
    Computed: progress.on_computed,
    Overdue: recovery.on_overdue,
    Stray: recovery.on_stray,
    Unproven: provenance.on_unproven,
    Backlogged: _on_backlogged,
    Submit: runs.submit,
    Adopt: runs.adopt,
    Restore: restoring.restore,
    Cancel: runs.cancel,
    Answer: people.answer,
    SetBudget: exhaustion.set_budget,
    Replan: replanning.replan,
    Say: talk.say,
}


def decide(turn: Turn, events: Sequence[Event], refusals: dict[int, Refused]) -> Iterator[list[Need]]:
    """Yields what the caller must add to `turn.state` before it goes on: nothing, if it only pauses for other work.

    Refusals are noted by the event's place.
    """
    askers = {place: event.actor for place, event in enumerate(events) if isinstance(event, Asked)}
    if askers:
        events = [event.command if isinstance(event, Asked) else event for event in events]

    def begin(turn: Turn, place: int) -> None:
        turn.asker = askers.get(place)
        try:
            RULES[type(events[place])](turn, events[place])
        except Refused as refusal:
            refusals[place] = refusal
        finally:
            turn.asker = None

    # A replan counts what each step waits for, so nothing else may be half done.
    replans = deque(place for place, event in enumerate(events) if isinstance(event, Replan | Say))
    for place, event in enumerate(events):
        if not isinstance(event, Replan | Say):
            turn.then(begin, place)
    while turn.agenda or turn.to_advance or turn.to_revise or replans or turn.to_dispatch:
        if not turn.agenda and not turn.to_advance:
            if turn.to_revise:
                turn.then(talk.revise, turn.to_revise.pop(next(iter(turn.to_revise))))
            elif replans:
                turn.then(begin, replans.popleft())
            else:  # last, so that a ticket can be filled by a step that this turn made ready
                turn.then(dispatch.dispatch_all)
        yield from _work(turn)
    dispatch.return_tickets(turn)


def _work(turn: Turn) -> Iterator[list[Need]]:
    needs: list[Need] = []
    waiting = []
    rules = count(1)
    while turn.agenda or turn.to_advance:
        if not next(rules) % RULES_BETWEEN_PAUSES:
            yield []
        rule, arguments = turn.agenda.popleft() if turn.agenda else (progress.advance, (turn.to_advance.popleft(),))
        try:
            rule(turn, *arguments)
        except Missing as missing:
            needs += missing.needs
            waiting.append((rule, arguments))
    turn.agenda.extend(waiting)
    if needs:
        yield needs
