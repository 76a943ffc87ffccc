"""The WSGI entry point. It needs a gevent server, such as the one `turnkeep serve` starts."""

import atexit

from app.factory import create_app
from app.parts import Parts
from models.settings import settings
from tasks.telemetry import logs, tracing

logs.configure(settings().log_level)
tracing.configure()

parts = Parts(settings())
app = create_app(parts)
parts.start()
atexit.register(parts.stop)
