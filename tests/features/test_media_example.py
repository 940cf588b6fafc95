"""The media pipeline, with the inputs that its plan's comments give."""

import json
import re
from pathlib import Path
from xml.etree import ElementTree

from waybill import Waybill

PLAN = Path(__file__).parents[2] / "examples/media/plan.yaml"


def test_changing_one_asset_reruns_only_what_shows_it(tmp_path):
    colours = json.loads(re.search(r"'colours=(.*)'", PLAN.read_text())[1])
    with Waybill(team=PLAN, home=tmp_path) as waybill:
        first = waybill.run(PLAN, id="media")
        waybill.replan("media", PLAN, {"colours": colours})
        second = waybill.wait("media")
        worked = {it.step_id for it in waybill.receipts("media", after=first.seq) if it.state == "ACKNOWLEDGED"}
        films = [ElementTree.fromstring(waybill.read(run.files["film.svg"])) for run in (first, second)]
    assert worked == {"assets[0]", "clips[1]", "clips[3]", "cut"}
    before, after = ([path.get("fill") for path in film.findall(".//{*}path")] for film in films)
    assert before == ["gold", "sienna", "gold", "white", "sienna", "white"]
    assert after == ["gold", "crimson", "gold", "white", "crimson", "white"]
