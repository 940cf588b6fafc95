import asyncio
import operator
import uuid
from typing import Annotated, Any, TypedDict

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.graph import START, StateGraph
from langgraph.types import Send

from benchmarks.peers.job import report


class State(TypedDict, total=False):
    value: int
    parts: Annotated[list[int], operator.add]


async def step(state: State) -> State:
    return {"value": state["value"] + 1}


async def part(state: State) -> State:
    return {"parts": [state["value"] + 1]}


async def join(state: State) -> State:
    return {"value": sum(state["parts"])}


async def fan_out(state: State) -> list[Send]:
    return [Send("part", {"value": value}) for value in range(state["value"])]


class LangGraph:
    """Graphs are compiled once, as Waybill's plans are."""

    def __init__(self, saver: AsyncSqliteSaver) -> None:
        self._saver = saver
        self._chains: dict[int, Any] = {}
        graph = StateGraph(State).add_node(part).add_node(join).add_edge("part", "join")
        self._wide = graph.add_conditional_edges(START, fan_out).compile(checkpointer=saver)

    async def chains(self, starts: list[int], depth: int) -> list[int]:
        if depth not in self._chains:
            graph = StateGraph(State).add_sequence([(f"s{number}", step) for number in range(depth)])
            self._chains[depth] = graph.add_edge(START, "s0").compile(checkpointer=self._saver)
        return await asyncio.gather(*(_run(self._chains[depth], start) for start in starts))

    async def wide(self, width: int) -> int:
        return await _run(self._wide, width)


async def _run(graph: Any, value: int) -> int:
    config = {"configurable": {"thread_id": uuid.uuid4().hex}, "recursion_limit": 10**6}
    return (await graph.ainvoke({"value": value}, config, durability="sync"))["value"]


async def main() -> None:
    async with AsyncSqliteSaver.from_conn_string("checkpoints.db") as saver:
        await report(LangGraph(saver))


if __name__ == "__main__":
    asyncio.run(main())
