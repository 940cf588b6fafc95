"""Arguments and options that several commands take."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Plan = Annotated[Path, Argument(metavar="PLAN", help="A plan file, YAML or JSON.", readable=False)]
Run = Annotated[str, Argument(metavar="RUN")]
Step = Annotated[str, Argument(metavar="STEP")]
Letter = Annotated[str, Argument(metavar="LETTER", help="Its id, from `waybill dead list`.")]
Inputs = Annotated[
    list[str] | None,
    Option("--input", "-i", metavar="K=V", help="An input of the plan; repeatable. K=@FILE reads one of type json."),
]
Id = Annotated[str | None, Option("--id", metavar="RUN", help="The same id is the same run.")]
Team = Annotated[Path | None, Option("--team", metavar="FILE", help="Default: waybill.yaml.", readable=False)]
RunsTeam = Annotated[Path | None, Option("--team", metavar="FILE", help="Default: the run's own.", readable=False)]
Json = Annotated[bool, Option("--json", help="Print only JSON on stdout.")]
Quiet = Annotated[bool, Option("--quiet", "-q", help="Show no progress.")]
Limit = Annotated[int, Option(metavar="N", min=1, max=10_000, help="How many to list.")]
