"""Errors as providers word them."""

import json

import pytest

from tasks.providers.complaints import from_event, from_response
from tasks.providers.failures import Cause


def error(message="", **members):
    return json.dumps({"error": {"message": message, **members}})


def quota(quota_id):
    details = [{"violations": [{"quotaId": quota_id}]}, {"@type": "google.rpc.RetryInfo", "retryDelay": "15s"}]
    return error("You exceeded your current quota, please check your plan and billing details.", details=details)


@pytest.mark.parametrize(
    ("status", "body", "cause"),
    [
        (401, "", Cause.KEY),
        (400, error("API key not valid. Please pass a valid API key."), Cause.KEY),
        (400, '{"code": "Client specified an invalid argument", "error": "Incorrect API key provided"}', Cause.KEY),
        (403, "<html>Forbidden</html>", Cause.PERMISSION),
        (400, error("User location is not supported", status="FAILED_PRECONDITION"), Cause.PERMISSION),
        (404, error("model: claude-sonet"), Cause.MODEL),
        (400, error("The requested model does not exist.", code="model_not_found"), Cause.MODEL),
        (400, error("Your credit balance is too low to access the API."), Cause.CREDIT),
        (400, error("You have reached your specified workspace API usage limits."), Cause.CREDIT),
        (429, error("You exceeded your current quota.", code="insufficient_quota"), Cause.CREDIT),
        (429, error(details={"error_code": "enforced_spend_limit_reached"}), Cause.CREDIT),
        (402, "", Cause.CREDIT),
        (429, quota("GenerateRequestsPerDayPerProjectPerModel"), Cause.CREDIT),
        (429, quota("GenerateRequestsPerMinutePerProjectPerModel"), Cause.THROTTLED),
        (429, error("Too many tokens, please wait before trying again."), Cause.THROTTLED),
        (429, error("Request too large for gpt on tokens per min: Limit 30000, Requested 61227."), Cause.TOO_LONG),
        (400, error("prompt is too long: 9 tokens > 8 maximum"), Cause.TOO_LONG),
        (400, error("Please reduce the length of the messages or completion."), Cause.TOO_LONG),
        (500, error("Context size has been exceeded."), Cause.TOO_LONG),
        (400, error("tools.3.custom.input_schema: JSON schema is invalid"), Cause.SCHEMA),
        (400, error("Could not process image"), Cause.MEDIA),
        (403, error("Your input was flagged", metadata={"reasons": ["violence"]}), Cause.REFUSAL),
        (400, error(code="tool_use_failed"), Cause.GARBLED_CALL),
        (307, "", Cause.ADDRESS),
        (422, "[[[", Cause.REJECTED),
        (504, "", Cause.UNREACHABLE),
        (529, error("Overloaded"), Cause.OUTAGE),
    ],
    ids=range(27),
)
def test_the_cause_is_read_from_the_words_before_the_status(status, body, cause):
    assert from_response(status, body, {}).cause is cause


@pytest.mark.parametrize(
    ("event", "cause"),
    [
        ({"type": "error", "error": {"type": "authentication_error"}}, Cause.KEY),
        ({"type": "error", "code": "rate_limit_exceeded"}, Cause.THROTTLED),
        ({"error": {"code": "400", "type": "BadRequestError"}}, Cause.REJECTED),
        ({"error": {"code": "unheard_of", "type": "invalid_request_error"}}, Cause.REJECTED),
        ({"error": {"code": "image_too_small"}}, Cause.MEDIA),
        ({"error": "the runner has stopped"}, Cause.OUTAGE),
    ],
)
def test_an_error_inside_a_stream_is_read_the_same_way(event, cause):
    assert from_event(event).cause is cause


@pytest.mark.parametrize(
    ("body", "headers", "seconds"),
    [
        ("", {"retry-after": "7"}, 7),
        ("", {"retry-after": "7", "retry-after-ms": "1500"}, 1.5),
        ("", {"retry-after": "nan"}, 0),
        (quota("PerMinute"), {}, 15),
        (error("Please try again in 1m2.5s. Visit our site."), {}, 62.5),
        (error("Please try again in 250ms."), {}, 0.25),
        (error("Please retry after 60 seconds."), {}, 60),
    ],
    ids=range(7),
)
def test_a_wait_is_found_wherever_it_is_stated(body, headers, seconds):
    assert from_response(429, body, headers).complaint.retry_after == seconds


def test_only_a_code_can_reach_the_log():
    complaint = from_response(400, error(code="the user wrote this"), {"x-request-id": "a\nb"}).complaint
    assert (complaint.type, complaint.request_id) == (None, None)
