"""Figures in Prometheus's text format."""

from collections.abc import Iterator, Mapping
from itertools import accumulate
from typing import Any

from prometheus_client import CONTENT_TYPE_PLAIN_0_0_4, PROCESS_COLLECTOR, generate_latest
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, HistogramMetricFamily, Metric
from prometheus_client.utils import floatToGoString

from waybill.telemetry.catalog import METRICS
from waybill.telemetry.figures import BOUNDS_SECONDS, Figures

CONTENT_TYPE = CONTENT_TYPE_PLAIN_0_0_4
_FAMILIES = {"counter": CounterMetricFamily, "gauge": GaugeMetricFamily, "histogram": HistogramMetricFamily}
_BOUNDS = [*map(floatToGoString, BOUNDS_SECONDS), "+Inf"]


class _Scrape:
    def __init__(self, projects: Mapping[str, Figures]) -> None:
        self._projects = projects

    def collect(self) -> Iterator[Metric]:
        families: dict[str, Any] = {
            name: _FAMILIES[kind](name, meaning, labels=("project", *labels))
            for name, (kind, labels, meaning) in METRICS.items()
        }
        for project, figures in self._projects.items():
            for (name, *labels), number in figures.numbers.items():
                families[name].add_metric([project, *labels], number)
            for (name, *labels), times in figures.times.items():
                buckets = list(zip(_BOUNDS, accumulate(times.counts), strict=True))
                families[name].add_metric([project, *labels], buckets, times.sum)
        return (family for family in families.values() if family.samples)


def exposition(projects: Mapping[str, Figures], *, with_process: bool) -> bytes:
    return generate_latest(_Scrape(projects)) + (generate_latest(PROCESS_COLLECTOR) if with_process else b"")
