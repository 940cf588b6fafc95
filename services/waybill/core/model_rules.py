"""What is wrong with a model agent's entry, given the rest of its team."""

from collections.abc import Iterator

from waybill.contracts.team import Team
from waybill.core.policy import outranks, unfit
from waybill.core.schemas import schema_fault


def model_faults(team: Team, name: str) -> Iterator[str]:
    spec = team.agents[name]
    for why in filter(None, (outranks(team, other, name) for other in spec.delegate_to)):
        yield f"the delegate_to of agent {name!r}: {why}"
    for why in filter(None, (unfit(team, other, []) for other in spec.handoff_to)):
        yield f"the handoff_to of agent {name!r}: {why}"
    if spec.output_schema and (fault := schema_fault(spec.output_schema)):
        yield f"the output_schema of agent {name!r}: {fault}"
