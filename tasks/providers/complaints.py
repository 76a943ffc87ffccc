"""Reads a provider's error. Its status is only a hint: an empty balance comes as 400, 402, 403 or 429."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from models.codec import Json, decode, dumps
from tasks.providers.failures import Cause, Complaint, ProviderError

MAX_WORDS = 8000
REQUEST_ID_HEADERS = ("request-id", "x-request-id", "apim-request-id", "x-amzn-requestid")


def any_of(*patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns), re.IGNORECASE)


# What an error means under any status. The first match wins.
WORDINGS = {
    Cause.CREDIT: any_of(
        r"insufficient[_ ](quota|balance|credits|funds)|billing_(error|hard_limit|not_active)",
        r"credit[_ ]balance|credits are depleted|all available credits|exceeded_current_quota",
        r"(spend|usage)_limit_(reached|exceeded)|specified .{0,30}usage limits|spending (cap|limit)",
        r'"quotaId": ?"[\w-]{0,200}PerDay|enable billing',
    ),
    Cause.KEY: any_of(r"api[_ -]?key[_ ](invalid|not valid|expired)|(invalid|incorrect)[_ ](x-)?api[_ -]?key"),
    Cause.MODEL: any_of(
        r"model_not_found|invalid_model|DeploymentNotFound|not a valid model|model not exist",
        r"model identifier is invalid|on-demand throughput isn",
    ),
    Cause.PERMISSION: any_of(
        r"FAILED_PRECONDITION|must be verified|organization (has been disabled|is on hold)|organization_on_hold",
        r"cmek_(key_disabled|key_network_blocked|not_approved)|inference_geo_required|creator_not_member",
        r"anthropic-workspace-id|data_residency_mismatch",
    ),
    Cause.REFUSAL: any_of(
        r"content[_ ](filter|policy)|policy_?violation|(cyber|bio)_policy|invalid_prompt|flagged|DataInspectionFailed"
    ),
    Cause.GARBLED_CALL: any_of(r"tool_use_failed|(failed to parse|error parsing) tool call"),
}
TOO_LONG = any_of(
    r"(prompt|input)( is |[_ ])too[_ ]long|context[_ ](length|window|size|limit)|request_too_large",
    r"maximum (context|prompt|input|allowed input|model) length|exceeds (max length|the maximum number of tokens)",
    r"(input|prompt) token count|input tokens exceed|model token limit|reduce the length|range of input length",
    r"length is \d+ while limit|`inputs` tokens|too many (input )?tokens",
)
NEVER_FITS = any_of(r"request too large")  # a 429 for one request above the limit of a whole minute
SCHEMA = any_of(
    r"input_schema|invalid (schema for|function schema)|invalid_function_parameters|function_?declarations",
    r"tool_schema|\btools[.\[]\d|json schema|grammar",
)
MEDIA = any_of(r"(\b|_)(image|pdf|document|media)s?(\b|_)|(invalid|unsupported)[_ ]file")

# For errors inside a stream, which have no status of their own.
STATUS_OF_TYPE = {
    "invalid_request_error": 400,
    "context_length_exceeded": 400,
    "authentication_error": 401,
    "permission_error": 403,
    "not_found_error": 404,
    "request_too_large": 413,
    "rate_limit_error": 429,
    "rate_limit_exceeded": 429,
    "too_many_requests": 429,
    "timeout_error": 504,
}
# Bedrock's, in a stream or out of one. Some come under a status that would blame the request.
STATUS_OF_AWS_TYPE = {
    "validationexception": 400,
    "expiredtokenexception": 401,
    "unrecognizedclientexception": 401,
    "accessdeniedexception": 403,
    "throttlingexception": 429,
    "servicequotaexceededexception": 429,
    "modelerrorexception": 502,
    "modelstreamerrorexception": 502,
    "modeltimeoutexception": 504,
}
CAUSE_OF_STATUS = {
    401: Cause.KEY,
    402: Cause.CREDIT,
    403: Cause.PERMISSION,
    404: Cause.MODEL,
    408: Cause.UNREACHABLE,
    413: Cause.TOO_LONG,
    504: Cause.UNREACHABLE,
}

STATED_WAIT = re.compile(
    r'(?:"retryDelay": ?"|(?:try again|retry) (?:in|after) )((?:[\d.]{1,20} ?[a-z]{1,12} ?){1,3})', re.I
)
AMOUNT_OF_TIME = re.compile(r"(\d+(?:\.\d+)?) ?(ms|milli|s|m|h)")
SECONDS_IN = {"ms": 0.001, "milli": 0.001, "s": 1, "m": 60, "h": 3600}


def from_response(status: int, body: str, headers: Mapping[str, str]) -> ProviderError:
    try:
        error = _error_in(decode(body))
    except (ValueError, RecursionError):
        error = {}
    words, aws_type = body[:MAX_WORDS], headers.get("x-amzn-errortype", "").partition(":")[0]
    complaint = Complaint(
        status=status,
        type=_type_of(error) or _label(aws_type),
        request_id=request_id(headers),
        words=words,
        message=_message_of(error),
        retry_after=_wait_in_headers(headers) or _wait_in_words(words),
        forbids_retry=headers.get("x-should-retry") == "false",
    )
    return ProviderError(_cause(STATUS_OF_AWS_TYPE.get(aws_type.lower(), status), words), complaint)


def from_event(event: Json) -> ProviderError:
    """For an error that comes in place of a stream's next event."""
    error = _error_in(event)
    words = dumps(error)[:MAX_WORDS]
    codes = [str(error.get(member)) for member in ("status_code", "code", "type")]
    status = next(filter(None, map(_status_of, codes)), 400 if MEDIA.search(codes[1]) else 500)
    return ProviderError(
        _cause(status, words),
        Complaint(type=_type_of(error), words=words, message=_message_of(error), retry_after=_wait_in_words(words)),
    )


def request_id(headers: Mapping[str, str]) -> str | None:
    return next(filter(None, (_label(headers.get(name)) for name in REQUEST_ID_HEADERS)), None)


def _status_of(code: str) -> int | None:
    if re.fullmatch(r"[45]\d\d", code):
        return int(code)
    return STATUS_OF_TYPE.get(code) or STATUS_OF_AWS_TYPE.get(code.lower())


def _cause(status: int, words: str) -> Cause:
    if status < 400:
        return Cause.ADDRESS
    if named := next((cause for cause, wording in WORDINGS.items() if wording.search(words)), None):
        return named
    if status == 429:
        return Cause.TOO_LONG if NEVER_FITS.search(words) else Cause.THROTTLED
    if status in CAUSE_OF_STATUS:
        return CAUSE_OF_STATUS[status]
    # llama.cpp, and gateways, answer 500 to some requests that are at fault.
    if status <= 500 and TOO_LONG.search(words):
        return Cause.TOO_LONG
    if status <= 500 and SCHEMA.search(words):
        return Cause.SCHEMA
    if status >= 500:
        return Cause.OUTAGE
    return Cause.MEDIA if MEDIA.search(words) else Cause.REJECTED


def _error_in(body: Any) -> Json:
    match body:
        case [first, *_]:
            return _error_in(first)
        case {"error": dict(error)} | dict(error):
            return error
    return {}


def _message_of(error: Json) -> str:
    message = error.get("message") or error.get("Message")
    return message[:MAX_WORDS] if isinstance(message, str) else ""


def _type_of(error: Json) -> str | None:
    """The most exact name that the error has."""
    details = error.get("details")
    exact = details.get("error_code") if isinstance(details, dict) else None
    return next(filter(None, map(_label, (exact, error.get("code"), error.get("type"), error.get("status")))), None)


def _label(value: Any) -> str | None:
    """Only what has the form of a code, and so cannot be a quotation."""
    return value if isinstance(value, str) and re.fullmatch(r"[\w.:-]{1,100}", value) else None


def _wait_in_headers(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return seconds
    with suppress(KeyError, ValueError, TypeError):
        return (parsedate_to_datetime(headers["retry-after"]) - datetime.now(UTC)).total_seconds()
    return 0


def _wait_in_words(words: str) -> float:
    """Such as `"retryDelay": "15s"`, or `try again in 1m2.5s`."""
    stated = (AMOUNT_OF_TIME.findall(wait.lower()) for wait in STATED_WAIT.findall(words))
    return max((sum(float(amount) * SECONDS_IN[unit] for amount, unit in wait) for wait in stated), default=0)
