"""Checking answers, choosing among stored ones, and cutting batches."""

import pytest
from waybill.batches.answers import Answer, choose, match_answers, wording_of
from waybill.batches.cutting import cut
from waybill.batches.job import BatchSize
from waybill.batches.taxonomy import Taxonomy

TREE = ["pet", "pet/cat", "pet/dog", "wild/fox"]


def taxonomy(labels=("a", "b", "c"), version=1, **keys):
    return Taxonomy(name="t", version=version, labels=list(labels), **keys)


def said(label, **changes):
    return {"id": "x", "label": label, "reason": "r", "confidence": 0.5} | changes


@pytest.mark.parametrize(
    ("entries", "scheme", "expected"),
    [
        ([said(" A "), said("b", id="invented"), "noise"], taxonomy(), ["a"]),
        ([said("a"), said("a")], taxonomy(), ["a"]),
        ([{"id": "x", "label": None}], taxonomy(), []),
        ([said(["b", "a", "b"])], taxonomy(kind="multiple"), ["a", "b"]),
        ([said("pet/cat")], taxonomy(TREE, kind="hierarchical"), ["pet/cat"]),
        ([said("pet")], taxonomy(TREE, kind="hierarchical"), "not a leaf"),
        ([said(["a", "z"])], taxonomy(kind="multiple"), "'z' is not in the taxonomy"),
        ([said(["a", "b"])], taxonomy(), "allows one"),
        ([said("a"), said("b")], taxonomy(), "disagree"),
        ([said("a", id="y")], taxonomy(), "no answer"),
        ([{"id": "x", "lable": "a"}], taxonomy(), "no `label`"),
        ([said({"a": 1})], taxonomy(), "takes names"),
        ([said("a", confidence=90)], taxonomy(), "from 0 to 1"),
        ([said("a", reason=" ")], taxonomy(), "no `reason`"),
    ],
)
def test_an_answer_is_checked(entries, scheme, expected):
    [answer] = match_answers(["x"], entries, scheme)
    if isinstance(expected, list):
        assert (answer.labels, answer.problem) == (expected, None)
    else:
        assert expected in answer.problem


def chosen(scheme, *stored):
    answers = [Answer(version=version, labels=labels, wording="other") for version, labels in stored]
    answer = choose(answers, scheme, wording_of(scheme))
    return answer and answer.labels


def test_maps_apply_from_the_answers_version_on():
    third = taxonomy(version=3, migrate={1: {"a": "b", "b": "a"}, 2: {"b": "c"}})
    assert [chosen(third, (version, [label])) for version in (1, 2) for label in "ab"] == [["c"], ["a"], ["a"], ["c"]]


def test_what_does_not_survive():
    second = taxonomy(version=2, kind="multiple", migrate={1: {"b": None}})
    assert chosen(second, (1, ["a", "c"])) == ["a", "c"]
    for stored in ((1, ["a", "b"]), (1, ["gone"]), (1, []), (3, ["a"]), (2, ["a"])):  # the last has other wording
        assert chosen(second, stored) is None
    assert chosen(taxonomy(version=3), (1, ["a"]), (2, [])) is None


def test_a_branch_moves_whole_and_a_leaf_that_gains_children_is_asked_again():
    second = taxonomy(["tame/cat", "wild/fox/red"], 2, kind="hierarchical", migrate={1: {"pet": "tame"}})
    assert [chosen(second, (1, [label])) for label in TREE[1:]] == [["tame/cat"], None, None]


def test_cutting_by_tokens():
    items = [{"text": "x" * 4 * tokens} for tokens in (38, 38, 38, 500, 1, 1, 1, 1)]
    assert [len(batch) for batch in cut(items, BatchSize(tokens=100), 3)] == [2, 1, 1, 3, 1]
