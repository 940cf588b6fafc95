from dataclasses import dataclass
from datetime import date
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel
from pydantic_core import from_json
from waybill.contracts.errors import StepError
from waybill.contracts.limits import MAX_VALUE_DEPTH
from waybill.core import encoding
from waybill.core.encoding import clean, encode, shorten

scalars = st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | st.text()
values = st.recursive(scalars, lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner), max_leaves=10)


class Model(BaseModel):
    score: float


@dataclass
class Row:
    day: date


def nested(depth):
    data = 1
    for _ in range(depth):
        data = [data]
    return data


@given(values)
def test_json_values_come_back_equal(data):
    assert from_json(encode(data)) == data


def test_common_python_types_become_json():
    data = [Model(score=1.5), Row(date(2020, 2, 29)), Path("a/b"), {3}, (1, 2), {1: "one"}]
    assert from_json(encode(data)) == [{"score": 1.5}, {"day": "2020-02-29"}, "a/b", [3], [1, 2], {"1": "one"}]


@pytest.mark.parametrize(
    "data",
    [float("nan"), [float("inf")], object(), b"\xff", {(1, 2): 3}, nested(100_000)],
    ids=["nan", "infinity", "object", "bytes", "tuple key", "very deep"],
)
def test_what_json_cannot_hold_fails_the_step(data):
    with pytest.raises(StepError):
        encode(data)


def test_nan_in_a_model_fails_the_step():
    with pytest.raises(StepError):
        encode(Model(score=float("nan")))


def test_a_cycle_fails_the_step():
    data = []
    data.append(data)
    with pytest.raises(StepError, match="Circular"):
        encode(data)


def test_depth_is_bounded_and_width_is_not():
    assert from_json(encode(nested(MAX_VALUE_DEPTH))) == nested(MAX_VALUE_DEPTH)
    assert from_json(encode([["[{"]] * 1000)) == [["[{"]] * 1000
    with pytest.raises(StepError, match="nested"):
        encode(nested(MAX_VALUE_DEPTH + 1))


def test_size_is_bounded(monkeypatch):
    monkeypatch.setattr(encoding, "MAX_VALUE_BYTES", 10)
    assert len(encode("é" * 4)) == 10
    with pytest.raises(StepError, match="12 bytes; the limit is 10"):
        encode("é" * 5)


def test_half_a_surrogate_pair_is_replaced_and_a_whole_one_joined():
    assert clean("a\ud83db \ud83d\ude00 \udcff") == "a\ufffdb 😀 \ufffd"
    assert from_json(encode({"\udcff": "\ud83d"})) == {"\ufffd": "\ufffd"}


def test_shorten_keeps_both_ends():
    assert shorten("x" * 20, 20) == "x" * 20
    assert shorten(f"first {'x' * 100} last\udcff", 13) == "first … last\ufffd"
