"""The WSGI entry point. It needs a gevent server, such as the one `turnkeep serve` starts."""

from app.factory import create_app

app = create_app()
