"""A client token: what one person's browser may do."""

from msgspec import Struct

from models.codec import Json
from models.domain.scope import Scope
from models.domain.turns import Call


class Grant(Struct, frozen=True, kw_only=True):
    agent_key: str
    turn_members: Json  # `spec` and `session_options`, as they were sent
    origins: list[str] | None = None
    visible_tools: frozenset[str] = frozenset()
    browser_tools: frozenset[str] = frozenset()
    approvable_tools: frozenset[str] = frozenset()

    def shows(self, tool_name: str) -> bool:
        """Its input and its result."""
        return tool_name in self.visible_tools or tool_name in self.browser_tools or tool_name in self.approvable_tools

    def may_answer(self, call: Call) -> bool:
        return call.mode == "host" and call.stage == "open" and call.name in self.browser_tools

    def may_decide(self, call: Call) -> bool:
        return call.stage == "undecided" and call.name in self.approvable_tools

    def is_up_to_browser(self, call: Call) -> bool:
        return self.may_answer(call) or self.may_decide(call)


class Token(Struct, frozen=True):
    scope: Scope  # of the key that made it, within the user's tenant
    key_digest: str
    user_key: str
    grant: Grant
