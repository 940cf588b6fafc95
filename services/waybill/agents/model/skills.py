"""Skills: a model sees each one's name and description, and loads the rest when it needs it."""

import codecs
import re
from typing import Any

from pydantic_ai.workspaces import LocalWorkspaceBackend
from pydantic_ai_harness.skills import Skills

from waybill.agents.model.session import Setup
from waybill.contracts.errors import StepError

_SPACED_RULE = re.compile(rb"^---[ \t]+(?=\r?$)", re.MULTILINE)  # so would a space that nobody can see


def skills(setup: Setup) -> Skills[Any]:
    folder = _Folder(setup.team_folder)
    return Skills(setup.spec.skills, workspace=folder, read_files=True, missing_directories="error")


async def check_skills(setup: Setup) -> None:
    """The library would leave out a faulty skill with a warning, and the model would work without it."""
    try:
        catalog = await skills(setup).load()
    except ValueError as error:
        raise StepError(str(error)) from None
    if catalog.skipped:
        raise StepError("; ".join(each.message.removeprefix(f"Skipping {each.path}: ") for each in catalog.skipped))
    if not catalog.skills:
        raise StepError(f"no subfolder of {', '.join(setup.spec.skills)} holds a SKILL.md")


class _Folder(LocalWorkspaceBackend):
    async def read_bytes(self, path: str) -> bytes:
        content = (await super().read_bytes(path)).removeprefix(codecs.BOM_UTF8)  # it would hide the front matter
        return _SPACED_RULE.sub(b"---", content, count=2) if path.endswith("SKILL.md") else content
