"""Why a model call failed, in our own words."""

from enum import Enum
from typing import Literal

from msgspec import Struct

from models.domain.reply import Charge

FailureClass = Literal[
    "configuration",
    "throttled",
    "upstream_unavailable",
    "timeout_or_transport",
    "upstream_rejected",
    "invalid_response",
]


class Cause(Enum):
    ADDRESS = "configuration", "The provider's base URL redirects elsewhere."
    KEY = "configuration", "The provider did not accept the API key."
    NO_CREDENTIALS = "configuration", "The cloud's credential chain gave no credentials."
    PERMISSION = "configuration", "The provider's account does not have permission for this call."
    MODEL = "configuration", "The provider does not know this model, or does not offer it to this key."
    CREDIT = "configuration", "The provider's account has no credit left, or has spent its quota."
    THROTTLED = "throttled", "The provider is limiting the rate of requests."
    OUTAGE = "upstream_unavailable", "The provider is unavailable."
    UNREACHABLE = "timeout_or_transport", "The provider could not be reached."
    CERTIFICATE = "timeout_or_transport", "The provider's certificate could not be verified."
    CUT_OFF = "timeout_or_transport", "The provider stopped answering."
    REFUSAL = "upstream_rejected", "The model, or the provider's content filter, refused the conversation."
    TOO_LONG = "upstream_rejected", "The conversation is too long for the model."
    MEDIA = "upstream_rejected", "The provider refused an image or document."
    SCHEMA = "upstream_rejected", "The provider refused the schema of a tool."
    REJECTED = "upstream_rejected", "The provider refused the request."
    UNREADABLE = "invalid_response", "The provider's reply could not be read."
    TOO_LARGE = "invalid_response", "The provider's reply was too large."
    EMPTY = "invalid_response", "The model's reply was empty."
    GARBLED_CALL = "invalid_response", "The model wrote a tool call that the provider could not read."

    def __init__(self, failure_class: FailureClass, message: str) -> None:
        self.failure_class, self.message = failure_class, message


class Complaint(Struct, frozen=True):
    """What a provider said of a failure. Its `words` may quote the prompt, so they reach no Invocation and no log."""

    status: int | None = None
    type: str | None = None
    request_id: str | None = None
    words: str = ""
    message: str = ""  # the part of them that is meant for people
    retry_after: float = 0
    forbids_retry: bool = False


NO_COMPLAINT = Complaint()


class ProviderError(Exception):
    def __init__(self, cause: Cause, complaint: Complaint = NO_COMPLAINT, charge: Charge | None = None) -> None:
        super().__init__(cause.name)
        self.cause, self.complaint = cause, complaint
        self.charge = charge  # of a reply that arrived whole
        self.had_begun = False  # whether the model had written anything

    @property
    def kind(self) -> FailureClass:
        return self.cause.failure_class

    @property
    def is_passing(self) -> bool:
        is_final = self.kind in ("upstream_rejected", "configuration") or self.cause is Cause.TOO_LARGE
        return not is_final and not self.complaint.forbids_retry

    @property
    def is_the_providers(self) -> bool:
        """An outage, throttling or a fault of the account, which another provider would not share."""
        return self.kind not in ("upstream_rejected", "invalid_response")

    @property
    def may_be_paid_for(self) -> bool:
        return self.had_begun or self.cause is Cause.CUT_OFF or self.kind == "invalid_response"

    @property
    def refuses_input(self) -> bool:
        """Whether the newest messages would be refused again, and so must stay out of later turns."""
        return self.kind == "upstream_rejected" and self.cause is not Cause.SCHEMA

    @property
    def message(self) -> str:
        return self.cause.message + (f" It answered {self.complaint.status}." if self.complaint.status else "")
