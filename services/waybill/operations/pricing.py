"""A cost limit is refused before the run starts if a model under it has no known price."""

from waybill.agents.model.access import model_cost_usd
from waybill.agents.prices import Tokens, cost_usd, unpriced
from waybill.contracts.plan import Budget
from waybill.contracts.team import AgentSpec, Team
from waybill.core.graph import Graph
from waybill.core.problems import Problems


def check_prices(graph: Graph, team: Team) -> None:
    """Each attempt checks again, since a budget may be set later, or the work be passed on."""
    unknown = {name: spec for name, spec in team.agents.items() if spec.kind in ("model", "cli") and not spec.price}
    if not unknown:
        return
    problems, limited = Problems(), {"": _limits_cost(graph.plan.budget)}
    for key in sorted(graph.nodes, key=len):
        node = graph.nodes[key]
        spec, above = node.spec, limited[key.rpartition(".")[0]]
        limited[key] = above or _limits_cost(spec.budget) or _limits_cost(spec.item_budget)
        checkers = [check.agent for check in spec.accept] if above else []
        for name in [spec.agent, *checkers] if limited[key] else ():
            agent = unknown.pop(name or "", None)
            if agent and lacks_a_price(agent):
                problems.add(node.path, f"agent {name!r}: {unpriced(agent.model)}")
    problems.raise_any()


def lacks_a_price(spec: AgentSpec) -> bool:
    if spec.kind == "model":
        return model_cost_usd(Tokens(1, 1), spec) is None
    # Claude Code reports its cost. Codex with no `model` says which it chose only once it runs.
    if spec.price or spec.cli in (None, "claude") or (spec.cli == "codex" and not spec.model):
        return False
    return cost_usd(Tokens(1, 1), spec.model, provider="openai" if spec.cli == "codex" else None) is None


def _limits_cost(budget: Budget | None) -> bool:
    return budget is not None and budget.cost_usd is not None
