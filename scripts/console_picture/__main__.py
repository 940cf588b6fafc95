from pathlib import Path

from scripts.console_picture.scene import RUN, play, stage
from tests.cli.support import TOKEN
from tests.console.chromium import chromium

PICTURE = Path(__file__).parents[2] / "docs/console.png"


def main() -> None:
    with stage() as project, chromium() as browser:
        up = project.serve("up")
        play(project)
        page = browser.new_page(viewport={"width": 1440, "height": 800}, reduced_motion="reduce")
        # A step that has run would show its worker, whose name holds the host's.
        page.goto(f"{project.url}/#/runs/{RUN}?step=land")
        page.get_by_label("Token").fill(TOKEN)
        page.keyboard.press("Enter")
        page.get_by_role("group", name="Diff").wait_for()
        page.screenshot(path=PICTURE)
        up.terminate()
        up.wait()


if __name__ == "__main__":
    main()
