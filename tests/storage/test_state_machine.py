"""Random histories of one Session on real Postgres, with this test as its API, worker and reaper."""

from contextlib import suppress
from datetime import timedelta
from functools import partial
from itertools import count, groupby

from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from msgspec import structs

from app.schemas.invocations import CreateInvocation
from models import catalog
from models.access.apps import app_id
from models.admission import forks, imports, replacements
from models.admission.admit import Admissions
from models.admission.request import ForkRequest, ImportRequest
from models.codec import decode, encode
from models.domain.blocks import Native, Text, ToolResult, ToolUse
from models.domain.content import TextContent, ToolResultContent, ToolUseContent
from models.domain.host_calls import Terms, Want
from models.domain.reply import Charge, Reply
from models.domain.routes import Key
from models.domain.scope import Scope
from models.domain.sessions import START
from models.domain.spec import parse_spec
from models.domain.tools import toolbox
from models.domain.turns import Decision, Failure
from models.domain.usage import Usage
from models.errors import Refusal
from models.ids import new_id
from models.reads import feed, history, lists
from models.rules import approvals, decide, leases, lifecycle, nudges, tool_results, waiting
from models.rules.importing import Given
from models.storage import host_calls
from tasks.admitting import Admitting
from tasks.fitness import Fitness
from tasks.providers import anthropic, chat_completions, google, responses
from tasks.providers.account import Account
from tasks.providers.prompt import Prompt
from tasks.relay import Relays
from tasks.turn.context import Context
from tests.delegation.support import agent
from tests.provider import anthropic as anthropic_server
from tests.provider import chat_completions as chat_server
from tests.provider import gemini as gemini_server
from tests.provider import responses as responses_server
from tests.support.api import ENDED, LOOKUP, turn_body, unique

AS_SENT = {
    "tools": [LOOKUP | {"max_attempts": 2}, LOOKUP | {"name": "pay", "approval": "required"}, agent(tools=[LOOKUP])],
    "fallback_models": [{"provider": "openai", "id": "gpt-5.4"}],
    "limits": {"max_iterations": 4, "waiting_timeout_seconds": 3600},
}
SPEC = parse_spec(turn_body(spec=AS_SENT)["spec"])
DIALECTS = [
    ("anthropic", anthropic, anthropic_server),
    ("openai", responses, responses_server),
    ("google", google, gemini_server),
    ("local", chat_completions, chat_server),
]


def when(*statuses):
    return precondition(lambda self: self.turn and self.turn.status in statuses)


class OneSession(RuleBasedStateMachine):
    def __init__(self, runtime):
        super().__init__()
        self.runtime, self.store, self.db = runtime, runtime.store, runtime.db
        self.scope = Scope("key", app_id(self.db, unique(), create=True), "Runtime")
        self.turn, self.endings, self.context, self.numbers = None, {}, Context(), count()
        self.parents, self.relays = set(), Relays(runtime, Admitting(runtime, Fitness(runtime)))

    def follow_the_head(self):
        self.turn = self.store.load_session(self.scope, self.turn.session_id).turn or self.turn

    def turns(self):
        return lists.turns(self.db, self.scope, {"session_id": self.turn.session_id}, None, 999)

    def apply(self, transition, later=timedelta(), turn_id=None):
        def load():
            state = self.store.load_turn(self.scope, turn_id or self.turn.id)
            return structs.replace(state, now=state.now + later)

        def on_the_turn(whole):
            transition(change := whole.of(whole.before.turn))
            return change.turn

        with suppress(Refusal):
            self.turn = self.runtime.effects.transact(load, on_the_turn)
        self.follow_the_head()

    @rule(if_active=st.sampled_from(["reject", "supersede", "interrupt", "queue", "queue"]))
    def admit(self, **members):
        naming = {"session_id": self.turn.session_id} if self.turn else {}
        body = turn_body(f"input {next(self.numbers)}.", spec=AS_SENT, **naming, **members)
        with suppress(Refusal):
            admissions = Admissions(self.store, self.runtime.settings)
            self.turn = admissions.admit(self.scope, CreateInvocation().load(body), lambda _: None).turn
        self.follow_the_head()

    @precondition(lambda self: self.turn)
    @rule(back=st.integers(0, 3))
    def edit(self, back):
        self.admit(replaces=self.turns()[: back + 1][-1].id)

    @precondition(lambda self: self.turn and any(turn.queued_input for turn in self.turns()))
    @rule(transition=st.sampled_from([lifecycle.cancel, partial(lifecycle.interrupt, spec=SPEC)]))
    def leave_the_queue(self, transition):
        self.apply(transition, turn_id=next(turn.id for turn in self.turns() if turn.queued_input))

    @when(*ENDED)
    @rule(role=st.sampled_from(["user", "assistant"]))
    def add_a_message(self, role):
        request = ImportRequest(unique(), [Given(role, [Text("a person's words")])], {})
        imports.import_messages(self.store, self.scope, self.turn.session_id, request)

    @precondition(lambda self: self.turn)
    @rule(back=st.integers(0, 3))
    def go_on_in_a_fork(self, back):
        source = self.store.load_session(self.scope, self.turn.session_id).session
        request = ForkRequest(unique(), through_sequence=max(1, source.sequence - back))
        fork = forks.fork_session(self.store, self.scope, source.id, request).session
        self.runtime.effects.erase(self.scope, source.id)
        [last, *_] = lists.turns(self.db, self.scope, {"session_id": fork.id}, None, 1)
        self.turn, self.context = self.store.load_turn(self.scope, last.id).turn, Context()

    @when("running")
    @rule()
    def hang_up(self):
        self.apply(partial(lifecycle.interrupt, spec=SPEC, immediate=True))
        self.apply(partial(leases.release, spec=SPEC, said_so_far=[Native(thought="hm"), Text("half a ")]))

    @when("queued", "running", "waiting")
    @rule()
    def stop_the_chat(self):
        load = partial(self.store.load_session, self.scope, self.turn.session_id)
        self.runtime.effects.transact(load, partial(replacements.stop_all, self.store))
        assert not load().session.line
        self.turn = self.store.load_turn(self.scope, self.turn.id).turn

    @when("queued")
    @rule()
    def claim(self):
        self.apply(partial(leases.claim, token=unique(), spec=SPEC))

    @when("running")
    @rule(
        names=st.lists(st.sampled_from(["lookup", "lookup", "pay", "helper", "helper", "in vented"]), max_size=3),
        stop=st.sampled_from(["done", "done", "length"]),
    )
    def reply(self, names, stop):
        self.history_is_accepted()
        calls = [ToolUse(new_id("tcal"), name, {"input": "help"}) for name in names]
        reply = Reply([Text("words"), *calls], stop, Charge("model", Usage(1, 1)))
        self.parents |= {self.turn.id} if "helper" in names else set()
        self.apply(partial(decide.decide, reply=reply, spec=SPEC, tools=toolbox(SPEC, []), faults={}))

    @when("running")
    @rule(refused_input=st.booleans())
    def provider_fails(self, refused_input):
        self.history_is_accepted()
        self.apply(partial(lifecycle.fail, error=Failure("provider_error", "no"), refused_input=refused_input))

    @precondition(lambda self: self.turn and self.turn.status == "running" and self.turn.can_fall_back)
    @rule()
    def fall_back(self):
        self.apply(partial(decide.fall_back, charge=None, spec=SPEC))

    @when("waiting")
    @rule(how_many=st.integers(1, 3))
    def result(self, how_many):
        results = [ToolResult(call.id, "r") for call in self.turn.host_calls[-how_many:]]
        self.apply(partial(tool_results.submit, results=results, transcript=list))

    @precondition(lambda self: self.turn and self.turn.undecided_calls)
    @rule(approved=st.booleans())
    def decide_on_a_call(self, approved):
        decisions = [Decision(self.turn.undecided_calls[0].id, approved)]
        self.apply(partial(approvals.decide, decisions=decisions, key_id="key", spec=SPEC))

    @when("waiting")
    @rule()
    def a_tool_worker_dies(self):
        for call in host_calls.claim(self.db, self.want(), Terms(limit=1, lease_seconds=0)).calls:
            self.apply(partial(waiting.lose_lease, lapsed=call))

    @precondition(lambda self: self.parents)
    @rule()
    def relay(self):
        for parent_id in self.parents:
            with suppress(Refusal):  # erased
                self.relays.relay(parent_id)
        self.turn = self.store.load_turn(self.scope, self.turn.id).turn
        self.follow_the_head()

    @precondition(lambda self: self.live_children())
    @rule(how=st.sampled_from(["answers", "waits", "is cancelled", "is erased"]))
    def a_child(self, how):
        def reply(change):
            spec, block = self.store.spec(change.turn), ToolUse(new_id("tcal"), "lookup", {})
            leases.claim(change, unique(), spec)
            if change.turn.status == "running":
                said = Reply([block if how == "waits" else Text("found")], "done", Charge("model", Usage(1, 1)))
                decide.decide(change, said, spec, toolbox(spec, []), faults={})

        child = self.live_children()[0]
        if how == "is erased":
            self.runtime.effects.erase(self.scope, child.session_id)
        else:
            self.runtime.effects.on_turn(self.scope, child.id, lifecycle.cancel if how == "is cancelled" else reply)

    def live_children(self):
        live = lists.turns(self.db, self.scope, {"status": ["queued", "waiting"]}, None, 999) if self.parents else []
        return [turn for turn in live if turn.parent]

    def children_match_the_open_calls(self):
        self.relay()
        self.relay()
        live = self.live_children()
        assert sorted(child.parent.tool_call_id for child in live) == [call.id for call in self.turn.agent_calls]
        if self.turn.status == "waiting":
            waiting = {child.id for child in live if child.status == "waiting"}
            assert {one.invocation_id for one in self.turn.waiting_descendants} == waiting

    def want(self):
        return Want(("lookup", "pay"), self.scope.app_id, "agent", None, None, None)

    @when("queued", "running", "waiting")
    @rule()
    def nudge(self):
        self.apply(partial(nudges.stage, content=f"nudge {next(self.numbers)}.", key=None, earlier=None))

    @precondition(lambda self: self.turn)
    @rule(how=st.sampled_from(["cancel", "interrupt", "deadline"]))
    def stop(self, how):
        if how == "deadline":
            self.apply(partial(leases.attend, spec=SPEC), timedelta(hours=2))
        else:
            self.apply(lifecycle.cancel if how == "cancel" else partial(lifecycle.interrupt, spec=SPEC))

    @when("running")
    @rule()
    def worker_dies(self):
        self.apply(partial(leases.attend, spec=SPEC), timedelta(seconds=31))

    def history_is_accepted(self):
        state = self.store.load_turn(self.scope, self.turn.id)
        fresh = Context()
        for context in (self.context, fresh):
            context.resume(self.store, state.session, self.turn, [])
            context.catch_up(self.store, state.session, self.turn)
        assert [entry.items for entry in self.context.entries] == [entry.items for entry in fresh.entries]
        for provider, adapter, server in DIALECTS:
            prompt = Prompt(Account(provider, Key("key")), SPEC, catalog.Model(), fresh.entries)
            body = encode(adapter.request(prompt).body)
            assert server.fault(decode(body)) is None
        unseen = [nudge for nudge in lists.pending_inputs(self.db, state, {}, None, 999) if nudge.status != "drained"]
        assert not any(nudge.content.encode() in body for nudge in unseen)
        out = {turn.id for turn in self.turns() if turn.replaced_by}
        messages = feed.page(self.db, state, START, state.session.position, 999).messages
        inputs = [one.content for one in messages if one.invocation_id in out and one.role == "user"]
        inputs += [turn.queued_input for turn in self.turns() if turn.queued_input]
        assert not any(block.text.encode() in body for [block] in inputs if block.text.startswith("input"))

    @precondition(lambda self: self.turn)
    @invariant()
    def the_session_is_coherent(self):
        state = self.store.load_session(self.scope, self.turn.session_id)
        turns, cut = self.turns(), state.session.position
        live = {turn.id for turn in turns if turn.ended_at is None}
        assert live == ({state.turn.id, *(state.session.line or ())} if state.turn else set())
        for turn in (structs.replace(turn, replaced_by=None, updated_at=None) for turn in turns):
            assert turn.id not in self.endings or self.endings[turn.id] == turn
            self.endings |= {turn.id: turn} if turn.ended_at else {}
        messages, _, reached = feed.page(self.db, state, START, cut, 999)
        changes = feed.page(self.db, state, reached, cut, 999)[1]
        assert [message.sequence for message in messages] == list(range(1, cut.sequence + 1))
        assert [change.revision for change in changes] == list(range(1, cut.revision + 1))
        replaced = {change.invocation_id: change.replaced_by for change in changes if change.replaced_by}
        assert replaced == {turn.id: turn.replaced_by for turn in turns if turn.replaced_by}
        begun = [turn_id for turn_id, _ in groupby(message.invocation_id for message in messages)]
        assert sorted(begun) == sorted(turn.id for turn in turns if not turn.queued_input)
        current = {one.invocation_id for one in history.walk(self.db, state.session, 0, cut.sequence, "current")}
        assert current == set(begun) - set(replaced)
        blocks = [block for message in messages for block in message.content]
        still_open = [call.id for call in state.turn.progress.calls] if state.turn else []
        closed = [block.tool_use_id for block in blocks if isinstance(block, ToolResultContent)]
        on_offer = {offer.id for offer in host_calls.on_offer(self.db, [self.want()])}
        assert on_offer == {call.id for call in (state.turn.host_calls if state.turn else ())}
        assert sorted(closed + still_open) == sorted(block.id for block in blocks if isinstance(block, ToolUseContent))
        for nudge in lists.pending_inputs(self.db, state, {}, None, 999):
            assert nudge.status != "pending" or nudge.invocation_id not in self.endings
            assert sum(block == TextContent(nudge.content) for block in blocks) == (nudge.status == "drained")

    def teardown(self):
        if self.turn:
            self.children_match_the_open_calls()
            self.runtime.effects.erase(self.scope, self.turn.session_id)
            assert not lists.sessions(self.db, self.scope, {}, None, 1)


def test_any_history_leaves_the_session_coherent(runtime):
    run_state_machine_as_test(partial(OneSession, runtime), settings=settings(max_examples=30, stateful_step_count=30))
