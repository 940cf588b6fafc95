"""A model agent, as the worker sees it. The worker does not import pydantic-ai."""

import json
from typing import Any

from waybill.agents.kinds import PooledAgent
from waybill.agents.model.access import access_of
from waybill.contracts.errors import Refused
from waybill.contracts.limits import MAX_MODEL_ENTRY_BYTES
from waybill.extras import require_extra


class ModelAgent(PooledAgent):
    async def start(self) -> None:
        await self._pool.server()

    def _check(self) -> None:
        super()._check()
        require_extra("models", f"the model agent {self._name!r}")
        try:
            access_of(self._spec)
        except Refused as error:
            raise Refused(f"agent {self._name!r}: {error}") from None
        if (size := len(json.dumps(self._work()))) > MAX_MODEL_ENTRY_BYTES:
            how = f"the limit is {MAX_MODEL_ENTRY_BYTES}, so move long instructions into skills"
            raise Refused(f"the entry of agent {self._name!r} has {size} bytes as JSON; {how}")

    def _variables(self) -> list[str]:
        return [*super()._variables(), *filter(None, [access_of(self._spec).key_variable])]

    def _work(self) -> dict[str, Any]:
        spec = self._spec.model_dump(mode="json", exclude_defaults=True)
        return {"model": self._spec.model, "spec": spec, "access": access_of(self._spec)}
