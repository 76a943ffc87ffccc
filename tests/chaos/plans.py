"""What each turn is to do. The seed decides all of it, the provider's failures included."""

import random

from msgspec import Struct

from tests.delegation.support import agent, asking
from tests.support.api import LOOKUP, calling, script_text, turn_body

KINDS = {"plain": 3, "tools": 3, "callback": 2, "nudge": 2, "cancel": 2, "replay": 2, "stop": 2, "queue": 3, "edit": 1}
KINDS |= {"approval": 2, "claim": 2, "delegate": 2, "abandon": 1, "scheduled": 2}
TOOL_ROUNDS = {
    "tools": [["lookup"], ["lookup", "lookup"], ["lookup", "ask"]],
    "approval": [["pay"], ["pay", "pay"]],
    "claim": [["lookup"], ["lookup", "lookup"]],
    "callback": [["ask"], ["ask", "ask"]],
}
DELEGATING = ("delegate", "abandon")  # nobody answers the children of the second, so only its end can end them
# One entry for each try that fails. The last outlasts the retries.
FAILURES = [[500], [429], ["cut"], ["stall"], ["overloaded"], [529, "cut"], ["cut", "reset", 503, "cut", "cut"]]
FAILING_SHARE = 0.1


class Plan(Struct):
    key: str  # the idempotency key, and the tag in the provider's log
    kind: str
    steps: list[dict]
    acts_at_frame: int = 0  # when to nudge, cancel or stop
    hangs_up_at_frames: list[int] = []
    follows_session: bool = False
    has_fallback: bool = False

    @property
    def input(self):
        return script_text(tag=self.key, steps=self.steps, numbered=True)

    def step(self, index):
        """The last repeats, as when a nudge makes the turn go on."""
        return self.steps[min(index, len(self.steps) - 1)]

    def request(self, session_key, receiver_url, **members):
        ask = LOOKUP | {"name": "ask", "mode": "callback", "callback": {"url": f"{receiver_url}/callback/{self.key}"}}
        pay = ask | {"name": "pay", "approval": "required"}
        notify = {"url": f"{receiver_url}/notify/{self.key}", "events": ["invocation.waiting", "invocation.settled"]}
        fallbacks = [{"provider": "anthropic", "id": "claude-opus-4-8"}] if self.has_fallback else []
        limits = {"max_iterations": 20}
        helpers = [agent(tools=[LOOKUP, agent(tools=[LOOKUP])], limits=limits)] if self.kind in DELEGATING else []
        return turn_body(
            self.input,
            spec={"tools": [LOOKUP, ask, pay, *helpers], "limits": limits, "fallback_models": fallbacks},
            idempotency_key=self.key,
            session_key=session_key,
            metadata={"key": self.key},
            notify=notify,
            **members,
        )


def conversation(seed, session_key):
    chance = random.Random(f"{seed}/{session_key}")
    return [_plan(chance, f"{session_key}-{number}") for number in range(chance.randint(1, 8))]


def undisturbed(key):
    return Plan(key, "plain", [{"say": "step 0: ", "deltas": 1}])


def _child(chance, kind, depth):
    steps = [{"say": "a child: ", "deltas": chance.randint(1, 4), "gap_ms": chance.choice([0, 20, 100])}]
    if depth > 1 and chance.random() < 0.3:
        steps.insert(0, asking(_child(chance, kind, depth - 1)))
    elif kind == "abandon" or chance.random() < 0.5:
        steps.insert(0, calling("lookup"))
    return script_text(steps=steps)


def _plan(chance, key):
    [kind] = chance.choices(list(KINDS), list(KINDS.values()))
    rounds = TOOL_ROUNDS.get(kind) or TOOL_ROUNDS["tools"]
    count = chance.randint(1, 3) if kind in TOOL_ROUNDS else 0 if kind == "plain" else chance.randint(0, 1)
    steps = [calling(*chance.choice(rounds)) for _ in range(count)] + [{}]
    if kind in DELEGATING:
        steps.insert(0, asking(*(_child(chance, kind, depth=2) for _ in range(chance.randint(1, 3)))))
    for index, step in enumerate(steps):
        step |= {"say": f"step {index}: ", "deltas": chance.randint(2, 6), "gap_ms": chance.choice([0, 20, 100])}
        if chance.random() < FAILING_SHARE:
            step["fail"] = chance.choice(FAILURES)
    hang_ups = chance.sample(range(1, 25), chance.randint(0, 3))
    follows_session, has_fallback = chance.random() < 0.4, chance.random() < 0.3
    return Plan(key, kind, steps, chance.randint(1, 6), hang_ups, follows_session, has_fallback)
