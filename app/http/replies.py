"""JSON responses."""

from typing import Any

from flask import Response
from flask.json.provider import JSONProvider

from models.codec import decode, dumps, encode


class JsonReplies(JSONProvider):
    """Encodes typed records as they are, and keeps the order of members."""

    def dumps(self, obj: Any, **_: Any) -> str:
        return dumps(obj)

    def loads(self, s: str | bytes, **_: Any) -> Any:
        return decode(s)

    def response(self, body: Any) -> Response:
        return Response(encode(body), content_type="application/json")
