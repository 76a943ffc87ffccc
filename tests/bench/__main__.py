"""Runs turnkeep and its peers in turn on the same workloads, and prints a table of ratios."""

import argparse
import json
import resource
import sys
from collections import defaultdict
from contextlib import ExitStack, contextmanager
from functools import partial
from itertools import groupby, product
from statistics import median

import trustme
import uvloop

from tests.bench import load, systems
from tests.support.stack import scripted_provider

WORKLOADS = ["turns", "tools", "latency", "streams:200", "history:100", "history:1000", "realistic", "distant"]
LEFT_OUT = {
    "aegra": ("streams:200", "history:1000", "realistic"),  # two would take it many minutes, and its tools are fixed
    "floor": ("tools", "history:100", "history:1000", "realistic"),  # which need something to be stored
}
MEASURES = {"latency": ["added_ms"], "distant": ["added_ms"], "streams": ["cpu_ms", "lag_p99_ms"]}


def table(results, names):
    lines = [["Workload", "Measure", *names, "Ratio to the faster peer"], ["---"] * (len(names) + 3)]
    for workload, runs in results.items():
        for measure in MEASURES.get(workload.split(":")[0], ["cpu_ms"]):
            figures = {name: median(run[measure] for run in runs[name]) for name in runs}
            peers = [figure for name, figure in figures.items() if name in systems.PEER_SETTINGS]
            ratio = f"{figures['turnkeep'] / min(peers):.2f}" if peers and "turnkeep" in figures else "-"
            lines.append([workload, measure, *(f"{figures[n]:.1f}" if n in figures else "-" for n in names), ratio])
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


@contextmanager
def plain(round_trip=0):
    with scripted_provider() as url:
        yield {"provider_url": url, "round_trip": round_trip}


@contextmanager
def over_tls():
    authority = trustme.CA()
    with (
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.tempfile() as certificate,
        authority.cert_pem.tempfile() as trusted,
        scripted_provider(certificate) as url,
    ):
        yield {"provider_url": url, "SSL_CERT_FILE": trusted}


SURROUNDINGS = {"realistic": over_tls, "distant": partial(plain, round_trip=0.001)}


def one_round(workloads, names):
    """On fresh systems, which alternate within each workload, since a shared machine's speed drifts by the minute."""
    for surroundings, alike in groupby(workloads, lambda workload: SURROUNDINGS.get(workload, plain)):
        runs = [(workload, name) for workload, name in product(alike, names) if workload not in LEFT_OUT.get(name, ())]
        with surroundings() as options, ExitStack() as running:
            needed = dict.fromkeys(name for _, name in runs)
            started = {name: running.enter_context(systems.start(name, **options)) for name in needed}
            for workload, name in runs:
                yield workload, name, uvloop.run(load.measure(started[name], workload))


def main():
    parser = argparse.ArgumentParser("python -m tests.bench", description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help=f"default: {' '.join(WORKLOADS)}")
    parser.add_argument("--systems", default="turnkeep,floor,dbos,aegra", type=lambda names: names.split(","))
    parser.add_argument("--rounds", default=3, type=int, help="the table shows the median")
    arguments = parser.parse_args()
    resource.setrlimit(resource.RLIMIT_NOFILE, [resource.getrlimit(resource.RLIMIT_NOFILE)[1]] * 2)
    results = defaultdict(lambda: defaultdict(list))
    for _ in range(arguments.rounds):
        for workload, name, figures in one_round(arguments.workloads, arguments.systems):
            results[workload][name].append(figures)
            print(name, workload, json.dumps(figures), file=sys.stderr)
    print(table(results, arguments.systems))


main()
