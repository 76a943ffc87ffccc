"""Builds the Flask application."""

from flask import Flask

from app import errors, health, openapi
from app.console import blueprint as console
from app.hub import hub
from app.routes import BLUEPRINTS
from tasks import logs, presence


def create_app() -> Flask:
    logs.configure()
    app = Flask(__name__, static_folder=None)
    app.url_map.merge_slashes = False
    api = openapi.create_api(app)
    for blueprint in BLUEPRINTS:
        api.register_blueprint(blueprint)
    app.register_blueprint(console)
    app.register_blueprint(health.blueprint)
    errors.install(app)
    presence.keep_reporting("api", hub().open_streams)  # which also starts the hub, before any stream needs it
    return app
