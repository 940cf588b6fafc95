"""The `waybill` command. Its command modules import the rest on use, so that `--help` is quick."""

import gc


def main() -> None:
    gc.set_threshold(500_000)  # imports leave little garbage; `execute` lowers it again
    from waybill.cli.app import app

    app(prog_name="waybill")
