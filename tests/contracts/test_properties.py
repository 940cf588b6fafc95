"""Whatever arrives is an envelope or has a reason, and what is sealed arrives as it was."""

import json

from hypothesis import given
from hypothesis import strategies as st
from waybill.contracts.wire import Opened, bundle, seal, unpack

from tests.contracts.test_generated import kinds, load
from tests.plans.test_properties import json_data, seeded

EXAMPLES = {kind: load(f"examples/{kind}.json") for kind in kinds()}
examples = st.sampled_from(list(EXAMPLES.values()))


def places(data, at=()):
    for key, part in data.items() if isinstance(data, dict) else ():
        yield (*at, key)
        yield from places(part, (*at, key))


def replaced(data, place, value):
    return data | {place[0]: replaced(data[place[0]], place[1:], value)} if place else value


def opened(data):
    (one,) = unpack(json.dumps(data).encode())
    return one


@seeded
@given(json_data(), st.text("aé😀/ ", min_size=1), st.text(max_size=4))
def test_any_output_arrives_unchanged_beside_fields_of_a_later_version(output, step_id, field):
    done = replaced(EXAMPLES["step.done"], ("body", "output"), {"data": output})
    envelope = opened(done | {"step_id": step_id, "schema_version": "1.9", f"new_{field}": 1}).envelope
    (again,) = unpack(seal(envelope))
    assert json.dumps(again.envelope.body.output["data"]) == json.dumps(output)
    assert again.envelope == envelope


@seeded
@given(examples, st.data(), json_data())
def test_a_changed_envelope_stands_or_falls_by_itself(example, draws, value):
    changed = replaced(example, draws.draw(st.sampled_from(list(places(example)))), value)
    (message,) = bundle(json.dumps(each).encode() for each in (example, changed, example))
    before, middle, after = unpack(message)
    assert before == after == opened(example)
    assert json.loads(middle.payload) == changed
    assert isinstance(unpack(seal(middle.envelope))[0], Opened) if isinstance(middle, Opened) else middle.reason


@seeded
@given(examples, st.integers(0, 600), st.integers(0, 8), st.binary(max_size=4))
def test_damaged_bytes_are_read_or_given_a_reason(example, at, cut, put):
    whole = json.dumps(example).encode()
    results = unpack(whole[:at] + put + whole[at + cut :])
    assert results and all(isinstance(each, Opened) or each.reason for each in results)
