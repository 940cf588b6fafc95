"""A writer, an artist, an animator and an editor, who work in SVG."""

import re
from html import escape

OUTLINES = {
    "sun": "M-20 40a20 20 0 1 0 40 0a20 20 0 1 0-40 0",
    "boat": "M-30 120h60l-12 14h-36zM0 116v-44l24 44z",
    "gull": "M-18 66q10-10 18 0q8-10 18 0q-10-4-18 5q-8-9-18-5",
}
SECONDS_PER_WORD = 0.6


def script(story: str):
    sentences = [each.strip() for each in re.findall(r"[^.!?]+[.!?]?", story) if each.strip()]
    scenes = [{"caption": each, "assets": [name for name in OUTLINES if name in each.lower()]} for each in sentences]
    return {"scenes": scenes, "assets": sorted({name for scene in scenes for name in scene["assets"]})}


def draw(asset):
    return {"name": asset["name"], "svg": f'<path d="{OUTLINES[asset["name"]]}" fill="{escape(asset["colour"])}"/>'}


def animate(scene, ctx):
    seconds = round(SECONDS_PER_WORD * len(scene["caption"].split()), 1)
    moving = "".join(
        f'<g>{asset["svg"]}<animateMotion path="M{60 + 70 * at} 0h90" dur="{seconds}s" repeatCount="indefinite"/></g>'
        for at, asset in enumerate(scene["assets"])
    )
    backdrop = '<rect width="320" height="180" fill="skyblue"/><rect y="130" width="320" height="50" fill="steelblue"/>'
    caption = f'<text x="160" y="165" text-anchor="middle" fill="white">{escape(scene["caption"])}</text>'
    (ctx.out / "clip.svg").write_text(_svg(backdrop + moving + caption), encoding="utf-8")
    return {"seconds": seconds}


def cut(clips, ctx):
    shots, start = [], 0
    for number, clip in enumerate(clips):
        picture = (ctx.folder / str(number) / "clip.svg").read_text(encoding="utf-8")
        shots.append(f'<g opacity="0">{picture}<set attributeName="opacity" to="1" begin="{start:g}s"/></g>')
        start += clip["seconds"]
    (ctx.out / "film.svg").write_text(_svg("".join(shots)), encoding="utf-8")
    return f"film.svg: {len(clips)} clips, {start:g} seconds"


def _svg(content):
    return f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 320 180">{content}</svg>'
