"""The README's first plan, with the commands that it gives."""

import re
import shlex
from pathlib import Path

README = (Path(__file__).parents[2] / "README.md").read_text()


def test_the_first_plan_does_what_the_readme_says(project):
    plan, commands = re.search(r"```yaml\n(.*?)```\s+```sh\n(.*?)```", README, re.DOTALL).groups()
    project.write("plan.yaml", plan)
    run, status, approve, resume = (shlex.split(line, comments=True)[1:] for line in commands.splitlines())
    project.run(*run, status=3)
    assert "The counts are [2, 3]" in project.run(*status).out
    project.run(*approve)
    assert project.run(*resume).out == "5\n"
