"""Fetches the console's libraries with npm, and copies their files unchanged: python -m scripts.vendor_console"""

import json
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path, PurePosixPath

VENDOR = Path(__file__).parents[1] / "services/waybill/console/vendor"
MANIFEST = VENDOR / "packages.json"


def fetch(package: dict, scratch: Path) -> None:
    wanted = f"{package['name']}@{package['version']}"
    done = subprocess.run(["npm", "pack", "--json", wanted], cwd=scratch, check=True, stdout=subprocess.PIPE)
    (packed,) = json.loads(done.stdout)
    if package.setdefault("integrity", packed["integrity"]) != packed["integrity"]:
        raise SystemExit(f"{wanted} is not what {MANIFEST.name} pins; for a new version, remove its `integrity`")
    folder = VENDOR / package["folder"]
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    with tarfile.open(scratch / packed["filename"]) as archive:
        for name in package["files"]:
            (folder / PurePosixPath(name).name).write_bytes(archive.extractfile(f"package/{name}").read())


def main() -> None:
    packages = json.loads(MANIFEST.read_text())
    with tempfile.TemporaryDirectory() as scratch:
        for package in packages:
            fetch(package, Path(scratch))
    MANIFEST.write_text(json.dumps(packages, indent=2) + "\n")


if __name__ == "__main__":
    main()
