"""gunicorn with gevent workers over wsgi.py: `python -m app.http.server HOST PORT PROCESSES`.

The master imports none of the application. Each worker does so only after gevent has patched it.
"""

import sys
from typing import Any

from gunicorn.app.base import BaseApplication
from gunicorn.http import Request, RequestParser

from app.http.gunicorn_worker import Worker
from models import imports

OPTIONS = {
    "worker_connections": 50_000,
    "backlog": 4096,
    "keepalive": 75,  # longer than the idle timeout of common load balancers
    "graceful_timeout": 15,
    "timeout": 60,
    "limit_request_line": 8190,
    "limit_request_field_size": 66_000,  # a provider key may have 65,536 characters
    "limit_request_fields": 100,
    "control_socket_disable": True,
    "sendfile": False,  # which would go ahead of the head that a Connection holds back
    "loglevel": "warning",
}
MAX_HEADER_BYTES = 128 << 10  # all of a request's together


class _BoundedRequest(Request):
    """gunicorn scans all the headers again after each read, so the 6 MB that OPTIONS allows would take seconds."""

    def parse(self, unreader: Any) -> Any:
        self.max_buffer_headers = MAX_HEADER_BYTES
        return super().parse(unreader)


class Server(BaseApplication):
    def load_config(self) -> None:
        host, port, processes = sys.argv[1:]
        own = {"bind": f"[{host}]:{port}" if ":" in host else f"{host}:{port}", "workers": int(processes)}
        for name, value in (OPTIONS | own | {"worker_class": Worker}).items():
            self.cfg.set(name, value)

    def load(self) -> Any:
        return imports.when_needed("wsgi").app


if __name__ == "__main__":
    RequestParser.mesg_class = _BoundedRequest
    Server().run()
