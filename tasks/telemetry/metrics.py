"""Counters and histograms. Each process adds its own to Redis, so any API process can report the whole installation."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import accumulate

from prometheus_client.core import CounterMetricFamily, HistogramMetricFamily, Metric

from models.codec import decode, encode
from tasks.bus.link import Link

BUCKETS = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 120, 300)

Samples = dict[tuple[str, ...], dict[int | str, float]]  # by label values, then by bucket or "sum"

_unsent: defaultdict[tuple[object, ...], float] = defaultdict(float)  # by name, label values, and bucket or "sum"


@dataclass(frozen=True)
class Count:
    name: str
    help: str
    labels: tuple[str, ...] = ()

    def add(self, *labels: str, amount: float = 1) -> None:
        _unsent[self.name, labels, "sum"] += amount

    def family(self, samples: Samples) -> Metric:
        family = CounterMetricFamily(self.name, self.help, labels=self.labels)
        if not samples and not self.labels:
            samples = {(): {"sum": 0}}
        for labels, parts in samples.items():
            family.add_metric(labels, parts["sum"])
        return family


class Seconds(Count):
    def observe(self, seconds: float, *labels: str) -> None:
        self.add(*labels, amount=max(0, seconds))
        _unsent[self.name, labels, bisect_left(BUCKETS, seconds)] += 1

    def family(self, samples: Samples) -> Metric:
        family, bounds = HistogramMetricFamily(self.name, self.help, labels=self.labels), [*map(str, BUCKETS), "+Inf"]
        for labels, parts in samples.items():
            counts = accumulate(parts.get(index, 0) for index in range(len(bounds)))
            family.add_metric(labels, list(zip(bounds, counts, strict=True)), parts.get("sum", 0))
        return family


admissions = Count("turnkeep_admissions", "Turns admitted.")
endings = Count("turnkeep_endings", "Turns ended.", ("status", "reason"))
recoveries = Count("turnkeep_recoveries", "Turns taken from a worker whose lease expired.")
tokens = Count("turnkeep_tokens", "Tokens used.", ("provider", "model", "kind"))
cost = Count("turnkeep_estimated_cost_usd", "Cost at list prices.", ("provider", "model"))
provider_errors = Count("turnkeep_provider_errors", "Model calls that failed.", ("provider", "class"))
queue_wait = Seconds("turnkeep_queue_wait_seconds", "From queued to running.")
first_delta = Seconds("turnkeep_first_delta_seconds", "From admission to the first preview.", ("provider",))
provider_time = Seconds("turnkeep_provider_seconds", "Length of model calls that succeeded.", ("provider",))

ALL = (admissions, endings, recoveries, tokens, cost, provider_errors, queue_wait, first_delta, provider_time)


def send(link: Link) -> None:
    """What cannot be sent is kept for the next time."""
    if not (sending := dict(_unsent)):
        return
    with link.redis.pipeline() as batch:
        for field, amount in sending.items():
            batch.hincrbyfloat(link.prefix + "metrics", encode(field), amount)
        batch.execute()
    for field, amount in sending.items():
        _unsent[field] -= amount
        if not _unsent[field]:
            del _unsent[field]


def families(link: Link) -> Iterator[Metric]:
    samples: defaultdict[str, Samples] = defaultdict(dict)
    for field, value in link.redis.hgetall(link.prefix + "metrics").items():
        name, labels, part = decode(field)
        samples[name].setdefault(tuple(labels), {})[part] = float(value)
    return (metric.family(samples[metric.name]) for metric in ALL)
