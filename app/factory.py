"""Builds the Flask application."""

from flask import Flask

from app import console, health
from app.http import body, cors, errors, openapi
from app.http.endpoint import AnyText
from app.http.replies import JsonReplies
from app.parts import Parts
from app.routes import BLUEPRINTS


def create_app(parts: Parts) -> Flask:
    app = Flask(__name__, static_folder=None)
    app.url_map.merge_slashes = False
    app.url_map.converters["text"] = AnyText
    app.json = JsonReplies(app)
    app.extensions.update(parts=parts, gate=parts.gate)
    app.after_request(cors.allow)
    app.teardown_request(body.release)
    openapi.create_api(app, BLUEPRINTS)
    app.register_blueprint(console.blueprint)
    app.register_blueprint(health.create_blueprint(parts))
    errors.install(app)
    return app
