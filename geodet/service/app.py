"""The routes."""

import json
from collections.abc import Collection
from dataclasses import asdict
from pathlib import Path
from typing import Any

from flask import Flask, Response, request, send_from_directory
from werkzeug.exceptions import BadRequest, HTTPException, RequestEntityTooLarge

from geodet.detection.search import Search
from geodet.drawing.palette import class_colour
from geodet.errors import InputError, UsageError, reason
from geodet.scanning.scanner import Scanner
from geodet.service.answers import RESULT_NAME, answer
from geodet.service.hosts import refuse_other_sites
from geodet.service.limits import Limits
from geodet.service.query import FORMATS, Query
from geodet.service.turns import Turns
from geodet.service.uploads import received
from geodet.version import VERSION

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; img-src 'self' data:; frame-ancestors 'none'",
    "X-Content-Type-Options": "nosniff",
}
# Python would ask the Windows registry, where other programs leave `.js` as plain text.
_STATIC_TYPES = {
    ".html": "text/html",
    ".css": "text/css",
    ".js": "text/javascript",
    ".svg": "image/svg+xml",
}


def create_app(
    scanner: Scanner, limits: Limits, allowed_hosts: Collection[str] | None = ()
) -> Flask:
    """The WSGI application. `scanner` must stay open for as long as it serves.

    It answers to loopback's names and `allowed_hosts`, or to any name if that is None.
    """
    app = Flask(__name__, static_folder=None)
    if allowed_hosts is not None:
        refuse_other_sites(app, allowed_hosts)
    app.config["MAX_CONTENT_LENGTH"] = limits.body_bytes
    turns = Turns(scanner.workers, limits.waiting)

    @app.get("/")
    @app.get("/static/<name>")
    def page(name: str = "index.html") -> Response:
        return send_from_directory("static", name, mimetype=_STATIC_TYPES.get(Path(name).suffix))

    @app.get("/health")
    def health() -> dict[str, str]:
        return {"status": "ok", "version": VERSION}

    @app.get("/model")
    def model() -> dict[str, Any]:
        card = scanner.card.to_dict()
        for index, info in enumerate(card["classes"]):
            info["colour"] = class_colour(index)
        return {**card, "limits": asdict(limits)}

    @app.post("/predict")
    def predict() -> Response:
        if (request.content_length or 0) > limits.body_bytes:
            raise RequestEntityTooLarge(limits.too_many_bytes)
        with turns.place() as workers:
            if len(images := request.files.getlist("image")) != 1:
                raise BadRequest("Send one file as the multipart field image: curl -F image=@a.jpg")
            query = Query.of(request, scanner.card)
            search = Search(scanner, query.options)
            with received(images[0], query.reading, limits) as upload:
                body = workers.submit(answer, search, upload, query).result()
        response = Response(body, mimetype=FORMATS[query.format])
        if query.format != "json":
            filename = f"{RESULT_NAME}.{query.format}"
            response.headers.set("Content-Disposition", "attachment", filename=filename)
        return response

    @app.after_request
    def guard(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response

    _answer_errors_in_json(app)
    return app


def error_body(message: str) -> bytes:
    return json.dumps({"error": message}).encode()


def _answer_errors_in_json(app: Flask) -> None:
    def refusal(message: str, status: int) -> Response:
        return Response(error_body(message), status, mimetype="application/json")

    @app.errorhandler(UsageError)
    @app.errorhandler(InputError)
    def bad_input(error: Exception) -> Response:
        return refusal(str(error), 400 if isinstance(error, UsageError) else 422)

    @app.errorhandler(OSError)
    def no_room(error: OSError) -> Response:
        app.logger.error("Cannot use the temporary folder: %s", error)
        return refusal(f"The server cannot store the request: {reason(error):.200}.", 503)

    @app.errorhandler(HTTPException)
    def by_protocol(error: HTTPException) -> Response:
        response = refusal(error.description or error.name, error.code or 500)
        response.headers.extend(pair for pair in error.get_headers() if pair[0] != "Content-Type")
        return response
