"""JSON responses."""

from typing import Any

from flask import Response

from models.codec import encode


def json_reply(body: Any, status: int = 200) -> Response:
    return Response(encode(body), status, content_type="application/json")
