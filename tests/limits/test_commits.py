"""Work that could hold up a project's commits is done outside them, with the same result."""

from hypothesis import given, settings
from hypothesis import strategies as st
from waybill.contracts.limits import MAX_HELD_WILDCARDS, MAX_PATTERNS
from waybill.core.patterns import Index, covers, outside, overlap, to_hold

from tests.scenarios.agents import echo, step
from tests.simulator.world import World


def test_costly_templates_and_schemas_leave_the_commit_and_cheap_ones_stay():
    steps = [
        step("cheap", "a", "{{ [3, 1] | sort | join('-') }}", accept=[{"schema": {"type": "string"}}]),
        step("loop", "a", "{% for n in range(3000) %}{% if n > 2998 %}{{ n }}{% endif %}{% endfor %}"),
        step("text", "a", "{{ ('a' * 1000000) | length }}"),
        step("pattern", "a", "aaa", accept=[{"schema": {"pattern": "^a{1,3000}$"}}]),
    ]
    with World({"a": echo}) as world:
        left = []
        committed = world.committed
        world.committed = lambda by, items, commit: (left.extend(commit.computations), committed(by, items, commit))
        world.submit(steps)
        world.check()
        assert [world.output(each["id"]) for each in steps] == ["1-3", "2999", 1_000_000, "aaa"]
        assert world.step("pattern").state == "VERIFIED"
        assert {each.task_id for each in left} == {"r/loop", "r/text", "r/pattern"}


NAMES = st.sampled_from(["a", "A", "b", "ab"])
PATHS = st.lists(NAMES, min_size=1, max_size=3).map("/".join)
PATTERNS = st.lists(NAMES | st.sampled_from(["*", "**", "a*", "?", "."]), min_size=1, max_size=3).map("/".join)


@settings(max_examples=100, derandomize=True, database=None, deadline=None)
@given(st.lists(PATTERNS, max_size=6), PATTERNS, PATHS)
def test_the_index_misses_no_pattern(patterns, other, path):
    assert bool(outside(patterns, [path])) != any(covers(pattern, path) for pattern in patterns)
    meeting = {pattern for pattern in patterns if overlap(pattern, other) and covers(pattern, path)}
    assert not covers(other, path) or meeting <= set(Index(patterns).near(other))


def test_a_path_is_compared_with_few_of_many_patterns():
    index = Index([f"src/{n}/**" for n in range(MAX_PATTERNS)])
    assert (list(index.near("src/7/a.py")), list(index.near("docs/**"))) == (["src/7/**"], [])


def test_many_wildcards_are_held_as_their_folder():
    few = ["a.txt", "docs/**", *(f"src/*.{n}" for n in range(MAX_HELD_WILDCARDS))]
    assert to_hold(few) == few
    assert to_hold([*few, "lib/x/?.py"]) == ["a.txt", "docs/**", "src/**", "lib/x/**"]
