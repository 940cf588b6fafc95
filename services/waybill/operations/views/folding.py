"""Folds sibling steps that are too many to draw into a few boxes."""

from functools import lru_cache
from graphlib import TopologicalSorter
from itertools import groupby
from typing import NamedTuple

from waybill.core.graph import Node

MAX_BOXES = 60
MAX_SIDE_BY_SIDE = 8  # once there are too many
SLICES = 6


class Box(NamedTuple):
    first: int  # in `in_order`
    names: list[str]
    needs: list[int]  # other boxes, by their place in the list


@lru_cache(maxsize=8)  # a live run is asked for every second
def in_order(group: Node) -> list[tuple[int, str]]:
    """Its steps with their depths, each after all that it waits for, and otherwise as the plan has them."""
    depths: dict[str, int] = {}
    for name in TopologicalSorter({name: node.needs for name, node in group.children.items()}).static_order():
        depths[name] = max((depths[need] + 1 for need in group.children[name].needs), default=0)
    return sorted(((depths[name], name) for name in group.children), key=lambda each: each[0])


@lru_cache(maxsize=8)
def fold(group: Node) -> list[Box]:
    """Each box is a stretch of that order, so the boxes have no cycle."""
    stretches = _stretches(in_order(group))
    place_of = {name: place for place, names in enumerate(stretches) for name in names}
    boxes, first = [], 0
    for place, names in enumerate(stretches):
        needs = {place_of[need] for name in names for need in group.children[name].needs}
        boxes.append(Box(first, names, sorted(needs - {place})))
        first += len(names)
    return boxes


def _stretches(order: list[tuple[int, str]]) -> list[list[str]]:
    names = [name for _, name in order]
    if len(names) <= MAX_BOXES:
        return [[name] for name in names]
    stretches: list[list[str]] = []
    for _, members in groupby(order, key=lambda each: each[0]):
        layer = [name for _, name in members]
        stretches += [layer] if len(layer) > MAX_SIDE_BY_SIDE else [[name] for name in layer]
    if len(stretches) <= MAX_BOXES:
        return stretches
    size = -(-len(names) // SLICES)
    return [names[first : first + size] for first in range(0, len(names), size)]
