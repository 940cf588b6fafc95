"""A change of many files, with a large diff."""

from waybill.contracts.limits import MAX_CHECKED_DIFF_BYTES

from tests.repos.support import edit


def test_a_checker_gets_the_start_of_a_large_diff_and_the_whole_as_a_file(start, crew):
    def tests(given, ctx):
        whole = (ctx.folder / "whole-change.diff").read_text()
        return {"pass": True, "findings": [given["diff"][:60], str(len(given["diff"])), whole[-9:]]}

    crew.tests = tests
    files = {f"many/{n}.txt": "x\n" for n in range(50)} | {"z.txt": "line\n" * 200_000 + "the end\n"}
    waybill = start()
    waybill.submit({"steps": [edit("big", files)]}, id="r")
    step = waybill.wait("r", steps=True).steps["big"]
    assert step.state == "VERIFIED"
    notice, size, end = (finding["problem"] for finding in step.checks[-1]["findings"])
    assert "only the start of the diff" in notice and int(size) < MAX_CHECKED_DIFF_BYTES + 200 and end == "+the end\n"
