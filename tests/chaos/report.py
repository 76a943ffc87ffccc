"""The figures of a run, and its violations."""

from collections import Counter

from tests.chaos.checks.endings import lost_leases
from tests.chaos.checks.money import paid_calls
from tests.chaos.checks.outside import late_calls
from tests.chaos.checks.worker_tools import worker_calls

SHOWN_OF_EACH_CHECK = 10


def figures(run):
    turns = [turn for turn in run.turns if turn.invocations]
    streams = [stream for turn in turns for stream in (turn.stream, turn.session_stream) if stream]
    calls = Counter(outcome for turn in turns for outcome in _call_outcomes(turn))
    return {
        "turns": f"{len(turns)} in {len(run.sessions)} Sessions, counting those before and after the faults",
        "by kind": _tally(Counter(turn.plan.kind for turn in turns)),
        "by ending": _tally(Counter(turn.ending for turn in turns)),
        "children": _tally(Counter(one["invocation"]["status"] for turn in turns for one in turn.descendants)),
        "firings": sum(bool(turn.firing) for turn in turns) + sum(len(ticker.fired_at) for ticker in run.tickers),
        "erasures": _tally(Counter(erasure.how for erasure in run.erasures)),
        "faults": f"{run.faults.total()}: {_tally(run.faults)}",
        "lost leases": sum(len(lost_leases(turn)) for turn in turns),
        "model calls": f"{calls.total()}: {_tally(calls)}",
        "late model calls": sum(late for turn in turns for _, late in late_calls(turn)),
        "ledger": _ledger(turns),
        "messages": sum(len(turn.messages) for turn in turns),
        "tool results": sum(len(turn.accepted_results) for turn in turns),
        "fetch and MCP": _tally(Counter(call["name"] for turn in turns for call in worker_calls(turn))),
        "nudges": _tally(Counter(nudge["status"] for turn in turns for nudge in turn.nudges)),
        "callbacks": _deliveries([body for turn in turns for body in turn.callbacks]),
        "notifications": _deliveries([body for turn in turns for body in turn.notifications]),
        "streams": f"{len(streams)}, {sum(stream.connections > 1 for stream in streams)} of them resumed",
        "retried requests": run.unknown_outcomes,
        "replayed admissions": sum(ack["deduplicated"] for turn in turns for ack in turn.acks),
    }


def show(run, violations):
    for name, figure in figures(run).items():
        print(f"{name:<21}{figure}")
    by_check = Counter(violation.check for violation in violations)
    print(f"{'violations':<21}{_tally(by_check)}")
    for check in by_check:
        for violation in [violation for violation in violations if violation.check == check][:SHOWN_OF_EACH_CHECK]:
            print(f"  {check}: {violation.subject}: {violation.problem}")


def _call_outcomes(turn):
    """Of the calls for one step, the script fails the first few; any after the next is a repeat."""
    for index, count in Counter(call["step"] for call in turn.model_calls).items():
        scripted = ["stalled" if how == "stall" else "failed" for how in turn.plan.step(index).get("fail", [])]
        yield from [*scripted, "needed", *["repeated"] * count][:count]


def _ledger(turns):
    records = [record for turn in turns for record in turn.ledger]
    surplus = [len(turn.ledger) - paid_calls(turn) for turn in turns]
    return (
        f"{len(records)} records, {sum(record['estimated'] for record in records)} of them estimated; "
        f"{-sum(n for n in surplus if n < 0)} calls missed, {sum(n for n in surplus if n > 0)} estimated but never made"
    )


def _deliveries(bodies):
    distinct = len({body["nvoken"]["delivery_id"] for body in bodies})
    return f"{distinct}, and {len(bodies) - distinct} duplicates"


def _tally(counts):
    return ", ".join(f"{count} {name}" for name, count in counts.most_common()) or "none"
