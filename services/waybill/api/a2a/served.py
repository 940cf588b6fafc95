"""One plan as an agent: its card, its tasks' ids, and how a message becomes its inputs."""

import re
from dataclasses import dataclass
from typing import Any

from a2a import types as a2a

from waybill.agents.a2a.parts import JSON, values_of
from waybill.contracts.errors import NotFound, Refused
from waybill.contracts.values import digest
from waybill.core.encoding import encode
from waybill.core.graph import Graph
from waybill.core.validation import parse_input

_MODES = ["text/plain", JSON]
_CONTEXT = r"[\w.@:+-]{1,64}"


@dataclass(frozen=True)
class ServedPlan:
    name: str
    graph: Graph

    def card(self, url: str) -> a2a.AgentCard:
        plan = self.graph.plan
        about = plan.goal or f"Runs the plan {plan.name or self.name}."
        fields = [
            f"{name} ({spec.type}{', optional' * ('default' in spec.model_fields_set)})"
            + (f": {spec.description}" if spec.description else "")
            for name, spec in plan.inputs.items()
        ]
        usage = f" Inputs, as a data part: {'; '.join(fields)}." if fields else ""
        usage += f" A text message is the input {self._text_input}." if self._text_input else ""
        has_files = any(spec.type == "file" for spec in plan.inputs.values())
        bearer = a2a.SecurityScheme(http_auth_security_scheme=a2a.HTTPAuthSecurityScheme(scheme="bearer"))
        return a2a.AgentCard(
            name=self.name,
            description=about,
            version=self.graph.hash[:12],
            supported_interfaces=[
                a2a.AgentInterface(url=url, protocol_binding="JSONRPC", protocol_version=version)
                for version in ("1.0", "0.3")
            ],
            capabilities=a2a.AgentCapabilities(streaming=True, push_notifications=False),
            security_schemes={"token": bearer},
            security_requirements=[a2a.SecurityRequirement(schemes={"token": a2a.StringList()})],
            default_input_modes=_MODES + ["application/octet-stream"] * has_files,
            default_output_modes=_MODES,
            skills=[
                a2a.AgentSkill(id=self.name, name=plan.name or self.name, description=about + usage, tags=["plan"])
            ],
        )

    def task_id(self, sender: str, message: a2a.Message, inputs: dict[str, Any]) -> str:
        """The same for a repeat of the message. It holds the context's id, which a run has no other place for."""
        if message.context_id and not re.fullmatch(_CONTEXT, message.context_id, re.ASCII):
            raise Refused("a contextId has up to 64 letters, digits and _ . @ : + -")
        own = f"a2a.{self.name}.{digest([sender, message.message_id, inputs])[:20]}"
        return f"{own}.{message.context_id}" if message.context_id else own

    def context_of(self, task_id: str) -> str:
        """Raises NotFound for a run that is not one of this agent's tasks."""
        found = re.fullmatch(rf"a2a\.{self.name}\.([0-9a-f]{{20}})(?:\.({_CONTEXT}))?", task_id, re.ASCII)
        if not found:
            raise NotFound(f"agent {self.name} has no task {task_id[:200]!r}")
        return found[2] or found[1]

    def inputs(self, message: a2a.Message) -> dict[str, Any]:
        """Files apart."""
        specs, only, values = self.graph.plan.inputs, self._text_input, values_of(message.parts)
        text = "\n".join(each for each in values if isinstance(each, str))
        inputs: dict[str, Any] = {}
        for data in (each for each in values if not isinstance(each, str)):
            is_whole = only and specs[only].type == "json" and not (isinstance(data, dict) and only in data)
            if isinstance(data, dict) and not is_whole and not inputs.keys() & data.keys():
                inputs |= data
            elif only and only not in inputs:
                inputs[only] = data
            else:
                raise Refused(f"a data part is an object that names inputs once, not {encode(data)[:100]!r}")
        if text and only and only not in inputs:
            inputs[only] = text if specs[only].type == "json" else parse_input(only, specs[only], text)
        elif text and not inputs and any(spec.type != "file" for spec in specs.values()):
            raise Refused(f"the plan has several inputs, so send a data part that names them: {', '.join(specs)}")
        return inputs

    def file_input(self, part: a2a.Part) -> str:
        """The input that a file is for: the only one of that type, or the one that it is named after."""
        names = [name for name, spec in self.graph.plan.inputs.items() if spec.type == "file"]
        stem = part.filename.partition(".")[0]
        if len(names) == 1 or stem in names:
            return stem if stem in names else names[0]
        raise Refused(f"name each file after its input: {', '.join(names)}" if names else "the plan takes no file")

    @property
    def _text_input(self) -> str | None:
        specs = {name: spec for name, spec in self.graph.plan.inputs.items() if spec.type != "file"}
        choice = [name for name, spec in specs.items() if "default" not in spec.model_fields_set] or list(specs)
        return choice[0] if len(choice) == 1 else None
