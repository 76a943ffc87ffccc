"""Runs turnkeep and its peers in turn on the same workloads, and prints a table of ratios."""

import argparse
import json
import resource
import sys
from collections import defaultdict
from contextlib import ExitStack
from itertools import product
from statistics import median

import uvloop

from tests.bench import load, systems
from tests.support.stack import scripted_provider

WORKLOADS = ["turns", "tools", "latency", "streams:200", "history:100", "history:1000"]
# Aegra is several times slower than DBOS on the small workloads, and these two would take it many minutes.
TOO_MUCH_FOR = {"aegra": ("streams:200", "history:1000")}


def table(results, names):
    lines = [["Workload", "Measure", *names, "Ratio to the faster peer"], ["---"] * (len(names) + 3)]
    for workload, runs in results.items():
        measures = {"latency": ["added_ms"], "streams": ["cpu_ms", "lag_p99_ms"]}.get(
            workload.split(":")[0], ["cpu_ms"]
        )
        for measure in measures:
            figures = {name: median(run[measure] for run in runs[name]) for name in runs}
            peers = [figure for name, figure in figures.items() if name != "turnkeep"]
            ratio = f"{figures['turnkeep'] / min(peers):.2f}" if peers and "turnkeep" in figures else "-"
            lines.append([workload, measure, *(f"{figures[n]:.1f}" if n in figures else "-" for n in names), ratio])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def one_round(workloads, names, provider_url):
    """On fresh systems, which alternate within each workload, since a shared machine's speed drifts by the minute."""
    with ExitStack() as running:
        started = {name: running.enter_context(systems.start(name, provider_url)) for name in names}
        for workload, name in product(workloads, names):
            if workload not in TOO_MUCH_FOR.get(name, ()):
                yield workload, name, uvloop.run(load.measure(started[name], workload))


def main():
    parser = argparse.ArgumentParser("python -m tests.bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help=f"default: {' '.join(WORKLOADS)}")
    parser.add_argument("--systems", default="turnkeep,dbos,aegra", type=lambda names: names.split(","))
    parser.add_argument("--rounds", default=3, type=int, help="the table shows the median")
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    results = defaultdict(lambda: defaultdict(list))
    with scripted_provider() as provider_url:
        for _ in range(arguments.rounds):
            for workload, name, figures in one_round(arguments.workloads, arguments.systems, provider_url):
                results[workload][name].append(figures)
                print(name, workload, json.dumps(figures), file=sys.stderr)
    print(table(results, arguments.systems))


main()
