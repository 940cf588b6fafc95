"""`Waybill`: runs, embedded in the caller's event loop or on a fleet."""

import asyncio
import io
from collections.abc import AsyncGenerator, Awaitable, Iterable, Iterator, Sequence
from contextlib import AsyncExitStack, ExitStack, contextmanager
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self, TypeVar

from pydantic import BaseModel, ValidationError

from waybill.contracts.compact import compact
from waybill.contracts.errors import Refused
from waybill.contracts.plan import Budget
from waybill.contracts.receipt import ChainedReceipt
from waybill.contracts.values import Reference
from waybill.operations import table
from waybill.operations.client import Client
from waybill.operations.conversation import Utterance
from waybill.operations.embedded import EmbeddedClient, embedded
from waybill.operations.requests import refusal
from waybill.operations.results import RunResult
from waybill.operations.revisions import Revised
from waybill.operations.table import Operation
from waybill.sdk.errors import completed
from waybill.sdk.inputs import Inputs, prepared
from waybill.sdk.plans import PlanLike, as_data, compiled
from waybill.sdk.teams import Agents, TeamLike, assemble
from waybill.settings import load_settings
from waybill.tasks import Tasks

if TYPE_CHECKING:
    from waybill.exports.writing import Exported
    from waybill.sdk.blocking import BlockingWaybill

T = TypeVar("T")
Out = TypeVar("Out", bound=BaseModel)


class Waybill:
    """Use it with `async with`; a plain `with` gives the same methods, blocking.

    With `agents` or a `team` it runs them here, on the ledger in `home`. With a `url` it is a fleet's client. With
    neither it does as the commands do: WAYBILL_URL if that is set, or else waybill.yaml. With `resume`, it continues
    each unfinished run of its team that no other process drives, as a server should after a restart.
    """

    def __init__(
        self,
        agents: Agents | None = None,
        *,
        team: TeamLike | None = None,
        home: str | PathLike[str] | None = None,
        url: str | None = None,
        token: str | None = None,
        project: str | None = None,
        resume: bool = False,
    ) -> None:
        is_here = agents is not None or team is not None
        if url is not None and (is_here or resume):
            raise Refused("a fleet runs its own team: give `url`, or else `agents`, `team` and `resume`")
        given = {"home": home, "url": url, "token": token, "project": project}
        self._settings = load_settings(**{name: value for name, value in given.items() if value is not None})
        is_remote = not is_here and self._settings.api_url()
        self._team = None if is_remote else assemble(agents or {}, team)
        self._resume = resume
        self._client: Client | None = None
        self._opened: AsyncExitStack | None = None
        self._blocking = ExitStack()
        self._waits: set[asyncio.Timeout] = set()

    async def start(self) -> Self:
        """With `close`, for where no `with` block fits, such as across a notebook's cells."""
        if self._opened:
            raise Refused("this Waybill has been started already")
        stack = self._opened = AsyncExitStack()
        try:
            if self._team is None:
                from waybill.operations.connecting import connect

                self._client = await stack.enter_async_context(connect(self._settings))
            else:
                self._client = client = await stack.enter_async_context(embedded(self._settings, self._team))
                if self._resume:
                    chores = Tasks()
                    stack.push_async_callback(chores.cancel)
                    chores.spawn(client.adopt_all())
        except BaseException:
            self._opened = None
            raise
        return self

    async def close(self) -> None:
        """Running attempts are stopped and handed back. Their runs can be continued later."""
        stack, self._opened, self._client = self._opened, None, None
        for wait in self._waits:
            if not wait.expired():
                wait.reschedule(0)
        if stack:
            await stack.aclose()

    async def __aenter__(self) -> Self:
        return await self.start()

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    def __enter__(self) -> "BlockingWaybill":
        from waybill.sdk.blocking import on_own_loop

        return self._blocking.enter_context(on_own_loop(self))

    def __exit__(self, *_: object) -> None:
        self._blocking.close()

    @property
    def client(self) -> Client:
        """For the operations that have no method here."""
        if self._client is None:
            raise Refused("this Waybill is not running; use it inside `async with`, or after `await start()`")
        return self._client

    async def run(
        self, plan: PlanLike, inputs: Inputs | None = None, *, id: str | None = None, steps: bool = False
    ) -> RunResult:
        """Submits and waits. Raises RunFailed or RunBlocked unless the run completes."""
        return completed(await self.wait(await self.submit(plan, inputs, id=id), steps=steps))

    async def submit(self, plan: PlanLike, inputs: Inputs | None = None, *, id: str | None = None) -> str:
        """The run's id, once it is stored. The same `id`, plan and inputs are the same run."""
        graph, defaults = compiled(plan)
        with _refusing():
            run_id = await self.client.submit(graph, prepared(graph, {**defaults, **(inputs or {})}), id)
        if id is not None:  # it may be an earlier process's
            await self._drive(run_id)
        return run_id

    async def submit_many(self, plan: PlanLike, inputs: Iterable[Inputs]) -> list[str]:
        """One run for each set of inputs, in few commits."""
        graph, defaults = compiled(plan)
        with _refusing():
            return await self.client.submit_many(graph, [prepared(graph, {**defaults, **each}) for each in inputs])

    async def ask(
        self,
        goal: str,
        files: Iterable[str | PathLike[str]] = (),
        *,
        budget: Budget | None = None,
        approve_plans: bool = False,
        id: str | None = None,
    ) -> str:
        """Gives the team's commander a goal. Returns the run's id, for `wait`."""
        uploaded = await self.client.with_files({str(place): Path(file) for place, file in enumerate(files)})
        fields = {"files": list(uploaded.values()), "budget": budget or Budget(), **({} if id is None else {"id": id})}
        run_id = (await self._call(table.ASK, goal=goal, approve_plans=approve_plans, **fields)).id
        await self._drive(run_id)
        return run_id

    async def say(self, run_id: str, text: str, *, to: str | None = None) -> str:
        """Follows up with the commander, or with one agent or step. Returns the id of the step that answers."""
        said = await self._call(table.SAY, run_id=run_id, text=text, to=to)
        await self._drive(run_id)
        return said.step_id

    async def conversation(self, run_id: str) -> list[Utterance]:
        pages = [await self._call(table.CONVERSATION, run_id=run_id)]
        while pages[-1].more:
            pages.append(await self._call(table.CONVERSATION, run_id=run_id, after=pages[-1].seq))
        return [message for page in pages for message in page.messages]

    async def wait(self, run_id: str, *, steps: bool = False) -> RunResult:
        """Until the run has ended or waits for a person. To give up waiting does not cancel it."""
        return (await self.wait_many([run_id], steps=steps))[0]

    async def wait_many(self, run_ids: Sequence[str], *, steps: bool = False) -> list[RunResult]:
        return await self._while_open(self.client.wait_many(run_ids, steps=steps))

    async def status(self, run_id: str, *, steps: bool = True) -> RunResult:
        result = await self._call(table.STATUS, run_id=run_id, steps=steps)
        await self.client.fetch_outputs(result)
        return result

    async def receipts(self, run_id: str, *, after: int = 0) -> list[ChainedReceipt]:
        """Those that are stored now."""
        found: list[ChainedReceipt] = []
        while page := (await self._call(table.RECEIPTS, run_id=run_id, after=after + len(found))).receipts:
            found += page
        return found

    async def follow(
        self, run_id: str, *, after: int = 0, until_blocked: bool = True
    ) -> AsyncGenerator[ChainedReceipt, None]:
        """Each receipt after that `seq`, once and in order, until the run has ended or waits for a person."""
        events = self.client.follow(run_id, after, until_blocked=until_blocked)
        while self.client and (event := await self._while_open(anext(events, None))):
            yield event.receipt

    async def read(self, file: Reference) -> bytes:
        """One of a result's `files`, or of a step's `records`."""
        content = io.BytesIO()
        await self.client.download(file["sha256"], content)
        return content.getvalue()

    async def export(self, run_id: str, folder: str | PathLike[str]) -> "Exported":
        """Writes its receipts, plans and evidence to a new folder, which `check_export` checks."""
        from waybill.exports.writing import export

        with _refusing():
            return await export(self.client, run_id, Path(folder))

    async def answer(self, run_id: str, step_id: str, value: Any, *, subject: str | None = None) -> RunResult:
        """An option such as "retry", or a form's value or fields. `subject` binds it to the question as shown."""
        text = value if isinstance(value, str) else compact(as_data(value))
        return await self._steer(table.ANSWER, run_id, step_id=step_id, text=text, subject=subject)

    async def approve(self, run_id: str, step_id: str, remark: str = "", *, subject: str | None = None) -> RunResult:
        fields = {"step_id": step_id, "text": f"approve {remark}", "verdict": True, "subject": subject}
        return await self._steer(table.ANSWER, run_id, **fields)

    async def deny(self, run_id: str, step_id: str, remark: str = "", *, subject: str | None = None) -> RunResult:
        fields = {"step_id": step_id, "text": f"deny {remark}", "verdict": True, "subject": subject}
        return await self._steer(table.ANSWER, run_id, **fields)

    async def set_budget(self, run_id: str, limits: Budget, *, step_id: str | None = None) -> RunResult:
        return await self._steer(table.BUDGET, run_id, step_id=step_id, limits=as_data(limits))

    async def cancel(self, run_id: str) -> RunResult:
        return await self._steer(table.CANCEL, run_id)

    async def retry(
        self, run_id: str, step_id: str | None = None, *, confirmed: bool = False, dry_run: bool = False
    ) -> Revised:
        """Tries again what failed or was cancelled, or one step and what follows from it."""
        return await self._steer(table.RETRY, run_id, step_id=step_id, confirmed=confirmed, dry_run=dry_run)

    async def replan(
        self,
        run_id: str,
        plan: PlanLike,
        inputs: Inputs | None = None,
        *,
        confirmed: bool = False,
        dry_run: bool = False,
    ) -> Revised:
        """A new plan version, which keeps each result whose inputs are unchanged. Inputs left out keep their values."""
        graph, defaults = compiled(plan)
        files = {name: path for name, path in defaults.items() if path.is_file()}
        given = await self.client.with_files(prepared(graph, inputs or {}))
        fields = {"plan": graph.data, "inputs": given, "defaults": await self.client.with_files(files)}
        return await self._steer(table.REPLAN, run_id, **fields, confirmed=confirmed, dry_run=dry_run)

    async def _steer(self, operation: Operation[Any, Out], run_id: str, **fields: Any) -> Out:
        result = await self._call(operation, run_id=run_id, **fields)
        if not fields.get("dry_run"):
            await self._drive(run_id)
        if run := result.run if isinstance(result, Revised) else result:
            assert isinstance(run, RunResult)
            await self.client.fetch_output(run)
        return result

    async def _call(self, operation: Operation[Any, Out], **fields: Any) -> Out:
        with _refusing():
            return await self.client.call(operation, operation.input(**fields))

    async def _while_open(self, work: Awaitable[T]) -> T:
        """`close` ends it, since another task would otherwise go on waiting at a ledger that is shut."""
        try:
            async with asyncio.timeout(None) as wait:
                self._waits.add(wait)
                with _refusing():
                    return await work
        except TimeoutError:
            if not wait.expired():
                raise
            raise Refused("this Waybill was closed during the wait; the run is kept, and can be continued") from None
        finally:
            self._waits.discard(wait)

    async def _drive(self, run_id: str) -> None:
        if isinstance(client := self.client, EmbeddedClient):
            await client.drive(run_id)


@contextmanager
def _refusing() -> Iterator[None]:
    try:
        yield
    except ValidationError as error:
        raise refusal(error) from None
