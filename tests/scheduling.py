"""How `make test` deals tests to its pytest processes: a file at a time, the longest first."""

import pytest

# Their tests share a team that is slow to start, so one process takes the whole folder.
WHOLE_FOLDERS = ("tests/models/", "tests/commander/")
# If one of these began last, a core would be idle until it ended. The rest fill the gaps.
LONGEST_FIRST = (
    "tests/simulator/test_seeds.py",
    "tests/fleet/",
    "tests/soak/",
    "tests/coding/",
    "tests/console/",
    *WHOLE_FOLDERS,
    "tests/restore/",
    "tests/broker/",
    "tests/cli/",
    "tests/api/",
    "tests/protocols/",
    "tests/batches/",
    "tests/artifacts/",
    "tests/servers/",
)


def _rank(item):
    return next((rank for rank, path in enumerate(LONGEST_FIRST) if item.nodeid.startswith(path)), len(LONGEST_FIRST))


@pytest.hookimpl(tryfirst=True)  # before xdist reads the marks
def pytest_collection_modifyitems(items):
    items.sort(key=_rank)
    for item in items:
        file = item.nodeid.partition("::")[0]
        item.add_marker(pytest.mark.xdist_group(next(filter(file.startswith, WHOLE_FOLDERS), file)))
