"""The built wheel holds all that a run needs."""

import subprocess
import sys
import sysconfig
import venv
from pathlib import Path

from tests.cli.support import step

CHECKOUT = Path(__file__).parents[2]


def test_the_wheel_runs_a_plan_outside_the_checkout(project, tmp_path):
    def call(*command):
        done = subprocess.run(command, cwd=project.folder, env=project.environment(), capture_output=True, text=True)
        assert done.returncode == 0, done.stderr
        return done.stdout.strip()

    fresh = tmp_path / "environment"
    python = fresh / "bin/python"
    venv.create(fresh, symlinks=True)
    call(sys.executable, "-m", "build", "--wheel", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
    (wheel,) = tmp_path.glob("*.whl")
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-index", "--no-deps", "--no-compile", wheel)
    # The libraries are borrowed, so that no registry is needed. A folder added this way has no .pth file of its own
    # read, which keeps the editable install out.
    packages = Path(call(python, "-c", "import sysconfig; print(sysconfig.get_path('purelib'))"))
    (packages / "libraries.pth").write_text(sysconfig.get_path("purelib"))
    assert str(CHECKOUT / "services") not in call(python, "-c", "import sys; print(sys.path)")

    project.write("where.py", "import waybill\ndef where(_): return waybill.__file__")
    plan = project.plan(step("a", "where"), agents={"where": {"python": "where:where"}})
    assert call(fresh / "bin/waybill", "run", plan) == str(packages / "waybill/__init__.py")
    console = CHECKOUT / "services/waybill/console"
    files = [path.relative_to(console) for path in console.rglob("*") if path.is_file()]
    assert len(files) > 50 and all((packages / "waybill/console" / name).is_file() for name in files)
    assert call(python, "-m", "waybill", "--version") == f"waybill {wheel.name.split('-')[1]}"
