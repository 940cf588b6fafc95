"""The Chromium that is on PATH, driven by Playwright, and kept off the network."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.servers import clean_environment

NAMES = ("chromium", "chromium-browser", "google-chrome")
FLAGS = ["--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
FLAGS += ["--disable-component-update", "--disable-sync", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@contextmanager
def chromium():
    program = next(filter(None, map(shutil.which, NAMES)), None)
    if program is None:
        raise RuntimeError(f"none of {', '.join(NAMES)} is on PATH; install one, as with `apt-get install chromium`")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=FLAGS, env=clean_environment())
        try:
            yield browser
        finally:
            browser.close()
