"""A nightly report that fans out to three researchers. No process of ours runs at night.

python examples/nightly_report.py set "the price of copper"      (at 02:30 in Paris, from now on)
python examples/nightly_report.py now "the price of copper"      (once, to try it)
python examples/nightly_report.py read
python examples/nightly_report.py stop
"""

import os
import sys
from datetime import UTC, datetime

from turnkeep_client import AgentTool, Client
from turnkeep_client.params import Timing

MODEL, AGENT = os.environ.get("TURNKEEP_MODEL", "anthropic/claude-sonnet-5"), "nightly-report"
FETCH = {"name": "nvoken_fetch", "mode": "builtin"}
BEATS = {"news": "the last day's news", "figures": "prices and statistics", "critics": "the case against the consensus"}

RESEARCHERS = [
    AgentTool(name, f"Researches {beat}.", model=MODEL, instructions=f"Find {beat}. Cite each page.", tools=[FETCH])
    for name, beat in BEATS.items()
]


def schedule(client: Client, key: str, topic: str, timing: Timing) -> None:
    made = client.schedule(
        key,
        f"Write today's report on {topic}.",
        agent_key=AGENT,
        model=MODEL,
        instructions="Ask all three researchers at once, then write one page from what they say.",
        tools=RESEARCHERS,
        limits={"max_estimated_cost_usd": 2},  # for the four of them together
        **timing,
    )
    print("Next at", made.next_at)


def read(client: Client) -> None:
    """The latest report, once it is written."""
    for report in client.list_invocations(agent_key=AGENT, page_size=1).page().items:
        print(client.attach(report.id).answer().text)
        print(len(list(client.list_invocations(parent_id=report.id))), "researchers took part")


with Client() as client:
    match sys.argv[1:]:
        case ["set", topic]:
            schedule(client, "nightly-report", topic, {"cron": "30 2 * * *", "timezone": "Europe/Paris"})
        case ["now", topic]:
            schedule(client, "trial-report", topic, {"at": datetime.now(UTC)})
        case ["read"]:
            read(client)
        case ["stop"]:
            client.delete_schedule("nightly-report")
        case _:
            sys.exit(__doc__)
