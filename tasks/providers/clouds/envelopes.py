"""What a cloud changes in a request. The SDKs would do it, but not to a body that is already encoded."""

from urllib.parse import quote

from models.codec import Json
from tasks.providers.prompt import Prompt, present
from tasks.providers.wire import Request

ANTHROPIC_VERSION = "2026-10-21"  # the SDK's
# A request asks for an earlier version in order to keep its temperature. Each cloud has its own name for that one.
EARLIER_ON_BEDROCK, EARLIER_ON_VERTEX = "bedrock-2023-05-31", "vertex-2023-10-16"


def enclosed(request: Request, prompt: Prompt) -> Request:
    match prompt.account.endpoint.platform, prompt.protocol:
        case "bedrock", _:
            return _claude_on_bedrock(request, prompt)
        case "vertex", "anthropic":
            return _claude_on_vertex(request, prompt)
        case "vertex", "gemini":
            return _gemini_on_vertex(request, prompt)
    return request


def _claude_on_bedrock(request: Request, prompt: Prompt) -> Request:
    betas = request.headers.get("anthropic-beta")
    body = _without(request.body, "model", "stream") | present(
        anthropic_version=_version(request, EARLIER_ON_BEDROCK), anthropic_beta=betas.split(",") if betas else None
    )
    path = f"/model/{quote(prompt.model_id, safe=':')}/invoke-with-response-stream"
    return Request(path, body, _without(request.headers, "anthropic-version", "anthropic-beta"))


def _claude_on_vertex(request: Request, prompt: Prompt) -> Request:
    body = _without(request.body, "model") | {"anthropic_version": _version(request, EARLIER_ON_VERTEX)}
    path = f"{_vertex_model(prompt, 'anthropic')}:streamRawPredict"
    return Request(path, body, _without(request.headers, "anthropic-version"))


def _gemini_on_vertex(request: Request, prompt: Prompt) -> Request:
    return Request(f"{_vertex_model(prompt, 'google')}:streamGenerateContent?alt=sse", request.body, request.headers)


def _version(request: Request, earlier: str) -> str:
    return earlier if "anthropic-version" in request.headers else ANTHROPIC_VERSION


def _vertex_model(prompt: Prompt, publisher: str) -> str:
    endpoint, model = prompt.account.endpoint, quote(prompt.model_id.removeprefix("models/"), safe="@")
    return f"/projects/{endpoint.project}/locations/{endpoint.region}/publishers/{publisher}/models/{model}"


def _without(members: Json, *names: str) -> Json:
    return {name: value for name, value in members.items() if name not in names}
