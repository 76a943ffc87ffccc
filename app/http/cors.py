"""Lets pages call the routes that are made for them. They carry no cookie, so the token is all the authority."""

from flask import Response, g, request

from app.http.gate import presented
from models.access import api_keys

PREFIX = "/v1/ui/"


def allow(response: Response) -> Response:
    """Refusals too, or a page could not tell that its token has expired."""
    if not request.path.startswith(PREFIX):
        return response
    response.vary.add("Origin")
    if request.origin and not presented().startswith(api_keys.PREFIX) and not g.get("is_foreign"):
        response.access_control_allow_origin = request.origin
        response.headers["Access-Control-Expose-Headers"] = "Retry-After, X-Request-Id"
        if request.method == "OPTIONS":
            response.headers["Access-Control-Allow-Methods"] = "GET, POST, DELETE"
            response.access_control_allow_headers = request.access_control_request_headers
            response.access_control_max_age = 7200
    return response
