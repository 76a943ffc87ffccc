"""Carries news between a turn and its children: starts them, reports for them, and ends those no longer wanted."""

from contextlib import closing, suppress
from functools import partial

from models.admission import children
from models.domain.scope import Scope
from models.domain.turns import Call, Turn
from models.errors import Overtaken, Refusal, Unavailable
from models.rules import lifecycle, reports
from models.rules.reports import Report
from models.storage import delegations
from tasks.admitting import Admitting
from tasks.fitness import LeftToOthers
from tasks.runtime import Runtime
from tasks.worker.slots import Holding, Slots

AT_ONCE, AT_ONCE_FOR_A_TENANT = 4, 3


class Relays:
    """Every step can be repeated, and whatever is left undone comes due again."""

    def __init__(self, runtime: Runtime, admitting: Admitting) -> None:
        self._db, self._store, self._effects, self._admitting = runtime.db, runtime.store, runtime.effects, admitting
        self._slots, self._of_parent = Slots(AT_ONCE, AT_ONCE_FOR_A_TENANT), Slots(1 << 30, 1)
        self._waiting: set[str] = set()

    def run(self, parent_id: str, lane: str) -> None:
        if parent_id in self._waiting:  # that pass will find this news too
            return
        self._waiting.add(parent_id)
        with closing(Holding(self._of_parent, parent_id)) as turn, closing(Holding(self._slots, lane)) as slot:
            turn.take()
            slot.take()
            self._waiting.remove(parent_id)
            with suppress(Refusal, Unavailable):  # a Refusal means that the parent was erased
                self.relay(parent_id)

    def relay(self, parent_id: str) -> None:
        after = ""
        while page := delegations.reports(self._db, parent_id, after):
            delegations.acted_on(self._db, self._act_on(page, self._store.load_turn(None, parent_id).the_turn))
            if len(page) < delegations.REPORTS_AT_ONCE:
                return
            after = page[-1].id

    def _act_on(self, page: list[Report], parent: Turn) -> list[Report]:
        """Returns those that it has seen to. The parent must have been loaded after them."""
        started, seen_to = [], []
        for report in page:
            with suppress(LeftToOthers, Overtaken):
                if not (call := parent.open_call(report.id)):
                    self._end(report.child)
                elif report.child_id:
                    started.append(report)
                else:
                    self._start(parent, call, report)
                seen_to.append(report)
        if started:
            self._effects.on_turn(None, parent.id, partial(reports.hear, reports=started))
        return seen_to

    def _end(self, child: Turn | None) -> None:
        if child and child.is_live:
            with suppress(Refusal):  # erased meanwhile
                self._effects.on_turn(None, child.id, lifecycle.cancel)

    def _start(self, parent: Turn, call: Call, report: Report) -> None:
        scope = Scope(parent.id, parent.app_id, "Runtime", parent.tenant_key)
        request = partial(children.request_for, self._store, parent, call)
        try:
            self._admitting.admit(children.occasion(self._db, report, call), scope, request)
        except Refusal as refusal:
            self._effects.on_turn(None, parent.id, partial(reports.refuse, call_id=call.id, refusal=refusal))
