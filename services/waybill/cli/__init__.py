"""The `waybill` command. Its command modules import the rest on use, so that `--help` is quick."""


def main() -> None:
    from waybill.cli.app import app

    app(prog_name="waybill")
