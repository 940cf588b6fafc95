"""The kinds of agent. User code runs under `runner`, never in the worker."""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pathlib import Path

    from waybill.agents.base import Agent
    from waybill.contracts.team import AgentSpec


def build_agent(name: str, spec: AgentSpec, *, team_folder: Path, home: Path) -> Agent:
    """Starts nothing: see `Agent.start`."""
    # Imported here, since runners import this package and need no event loop.
    from waybill.agents.kinds import CommandAgent, InteractiveAgent, PythonAgent

    if spec.kind == "model":
        from waybill.agents.model.agent import ModelAgent

        return ModelAgent(name, spec, team_folder.absolute(), home.absolute())
    if spec.cli:
        from waybill.agents.coding.agent import CodingAgent

        return CodingAgent(name, spec, team_folder.absolute(), home.absolute())
    if spec.a2a:
        from waybill.agents.a2a.agent import A2aAgent

        return A2aAgent(name, spec, team_folder.absolute(), home.absolute())
    kind = PythonAgent if spec.python else InteractiveAgent if spec.interactive else CommandAgent
    return kind(name, spec, team_folder.absolute(), home.absolute())
