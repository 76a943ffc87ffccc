"""What each turn is to do. The seed decides all of it, the provider's failures included."""

import random

from msgspec import Struct

from tests.delegation.support import agent, asking
from tests.support.api import LOOKUP, calling, script_text, turn_body

RELEASED_KINDS = {"plain": 3, "tools": 3, "callback": 2, "nudge": 2, "cancel": 2, "replay": 2, "fetch": 1, "mcp": 1}
KINDS = RELEASED_KINDS | {"stop": 2, "queue": 3, "edit": 1, "approval": 2, "claim": 2}
KINDS |= {"delegate": 2, "abandon": 1, "scheduled": 2}
FETCH, UNSAFE, READ_ONLY = "nvoken_fetch", "s__meet", "s__look"
TOOL_ROUNDS = {
    "tools": [["lookup"], ["lookup", "lookup"], ["lookup", "ask"]],
    "approval": [["pay"], ["pay", "pay"]],
    "claim": [["lookup"], ["lookup", "lookup"]],
    "callback": [["ask"], ["ask", "ask"]],
    "fetch": [[FETCH], [FETCH, FETCH], [FETCH, "lookup"]],
    "mcp": [[UNSAFE], [UNSAFE, READ_ONLY], [UNSAFE, "lookup"]],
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
        return script_text(tag=self.key, steps=self.steps, numbered=True, stray_key="unset")  # as 0.1.0 sent

    def step(self, index):
        """The last repeats, as when a nudge makes the turn go on."""
        return self.steps[min(index, len(self.steps) - 1)]

    def request(self, session_key, receiver, **members):
        notify = {"url": f"{receiver.url}/notify/{self.key}", "events": ["invocation.waiting", "invocation.settled"]}
        members |= {"idempotency_key": self.key, "metadata": {"key": self.key}, "notify": notify}
        naming = {"session_key": session_key} if session_key else {}
        return turn_body(self.input, spec=self._spec(receiver), **naming, **members)

    def _spec(self, receiver):
        ask = LOOKUP | {"name": "ask", "mode": "callback", "callback": {"url": f"{receiver.url}/callback/{self.key}"}}
        spec = {"tools": [LOOKUP, ask], "limits": {"max_iterations": 20}}
        if self.kind == "approval":
            spec["tools"].append(ask | {"name": "pay", "approval": "required"})
        elif self.kind in DELEGATING:
            spec["tools"].append(agent(tools=[LOOKUP, agent(tools=[LOOKUP])], limits=spec["limits"]))
        elif self.kind == "fetch":
            spec["tools"].append({"name": FETCH, "mode": "builtin"})
        elif self.kind == "mcp":
            spec["mcp_servers"] = [{"name": "s", "url": receiver.mcp_url, "allowed_tools": ["meet", "look"]}]
        if self.has_fallback:
            spec["fallback_models"] = [{"provider": "anthropic", "id": "claude-opus-4-8"}]
        return spec


def conversation(seed, session_key, receiver, kinds=KINDS):
    chance = random.Random(f"{seed}/{session_key}")
    return [_plan(chance, f"{session_key}-{number}", receiver, kinds) for number in range(chance.randint(1, 8))]


def undisturbed(key):
    return Plan(key, "plain", [{"say": "step 0: ", "deltas": 1}])


def _child(chance, kind, depth):
    steps = [{"say": "a child: ", "deltas": chance.randint(1, 4), "gap_ms": chance.choice([0, 20, 100])}]
    if depth > 1 and chance.random() < 0.3:
        steps.insert(0, asking(_child(chance, kind, depth - 1)))
    elif kind == "abandon" or chance.random() < 0.5:
        steps.insert(0, calling("lookup"))
    return script_text(steps=steps)


def _give_inputs(chance, key, steps, receiver):
    """Each call that a worker makes has a name of its own, by which the far end and the checker know it."""
    for number, call in enumerate(call for step in steps for call in step.get("tools", ())):
        if call["name"] == FETCH:
            call["input"] = {"url": f"{receiver.url}/page/{key}-{number}"}
        elif call["name"] in (UNSAFE, READ_ONLY):
            call["input"] = {
                "tag": f"{key}-{number}",
                "answer": f"{key}-{number}",
                "seconds": chance.choice([0, 0.1, 0.5]),
            }


def _plan(chance, key, receiver, kinds):
    [kind] = chance.choices(list(kinds), list(kinds.values()))
    rounds = TOOL_ROUNDS.get(kind) or TOOL_ROUNDS["tools"]
    count = chance.randint(1, 3) if kind in TOOL_ROUNDS else 0 if kind == "plain" else chance.randint(0, 1)
    steps = [calling(*chance.choice(rounds)) for _ in range(count)] + [{}]
    _give_inputs(chance, key, steps, receiver)
    if kind in DELEGATING:
        steps.insert(0, asking(*(_child(chance, kind, depth=2) for _ in range(chance.randint(1, 3)))))
    for index, step in enumerate(steps):
        step |= {"say": f"step {index}: ", "deltas": chance.randint(2, 6), "gap_ms": chance.choice([0, 20, 100])}
        if chance.random() < FAILING_SHARE:
            step["fail"] = chance.choice(FAILURES)
    hang_ups = chance.sample(range(1, 25), chance.randint(0, 3))
    follows_session, has_fallback = chance.random() < 0.4, kinds is KINDS and chance.random() < 0.3
    return Plan(key, kind, steps, chance.randint(1, 6), hang_ups, follows_session, has_fallback)
