"""Admissions that no caller waits for: those of children and of schedules."""

from collections.abc import Callable

from cryptography.fernet import InvalidToken

from models.admission.admit import Admission, Admissions
from models.admission.request import Occasion, TurnRequest
from models.domain.scope import Scope
from models.errors import Refusal
from models.settings import variable
from tasks.fitness import Fitness, LeftToOthers
from tasks.runtime import Runtime


class Admitting:
    def __init__(self, runtime: Runtime, fitness: Fitness) -> None:
        self._admissions = Admissions(runtime.store, runtime.settings)
        self._effects, self._fitness = runtime.effects, fitness

    def admit(self, occasion: Occasion, scope: Scope, unseal: Callable[[], TurnRequest]) -> Admission:
        """What this process lacks is no reason to refuse, while a worker has it."""
        try:
            request = unseal()
        except InvalidToken:
            if self._fitness.should_leave_a_secret():
                raise LeftToOthers from None
            raise Refusal("internal", f"{variable('secret_key')} cannot decrypt the request's secrets.") from None
        try:
            admitted = self._admissions.admit_on(occasion, scope, request)
        except Refusal as refusal:
            if refusal.code == "invalid_request" and self._fitness.only_others_have(request.spec.providers_of_tree):
                raise LeftToOthers from None
            raise
        if admitted.change:
            self._effects.announce(admitted.change.whole)
        return admitted
