"""Serves the console: static files that use the public API with the viewer's own key."""

from pathlib import Path

from flask import Blueprint, Response, send_from_directory

FILES = Path(__file__).parent / "static" / "console"
POLICY = (
    "default-src 'none'",
    "script-src 'self'",
    "style-src 'self'",
    "img-src 'self' blob:",
    "connect-src 'self'",
    "base-uri 'none'",
    "form-action 'none'",
    "frame-ancestors 'none'",
    # With no policy allowed, the browser refuses every assignment of a string as HTML.
    "require-trusted-types-for 'script'",
    "trusted-types 'none'",
)
HEADERS = {
    "Content-Security-Policy": "; ".join(POLICY),
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Permissions-Policy": "camera=(), geolocation=(), microphone=()",
    "Referrer-Policy": "no-referrer",
    "X-Content-Type-Options": "nosniff",
    "X-DNS-Prefetch-Control": "off",
    "X-Frame-Options": "DENY",
}

blueprint = Blueprint("console", __name__)


@blueprint.get("/console")
@blueprint.get("/console/")
def page() -> Response:
    return file("index.html")


@blueprint.get("/console/<path:name>")
def file(name: str) -> Response:
    return send_from_directory(FILES, name)


@blueprint.after_request
def secure(response: Response) -> Response:
    response.headers.update(HEADERS)
    return response
