"""The page's routes. Everything that a user typed or named travels as JSON, and is never put into markup."""

import mimetypes
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from threading import Lock
from typing import Any

import numpy as np
from flask import Flask, Response, abort, request, send_file
from werkzeug.exceptions import HTTPException

from jaxdet.errors import JaxdetError
from jaxdet.formats.labels import labels_text
from jaxdet.jobs.archive import is_still
from jaxdet.jobs.search import Query
from jaxdet.jobs.teaching import spelled_as_known
from jaxdet.limits import MAX_NAME_LENGTH, MAX_UPLOAD_BYTES
from jaxdet.media.video import open_video
from jaxdet.serve.guard import guard
from jaxdet.serve.session import Session

MAX_RESULTS = 2000
_MEDIA_TYPES = ("image/jpeg", "image/png", "image/webp", "image/avif", "image/bmp", "video/mp4", "video/webm")


def create_app(session: Session, host: str = "127.0.0.1", token: str | None = None) -> Flask:
    app, lock = Flask(__name__), Lock()
    app.config["MAX_CONTENT_LENGTH"] = MAX_UPLOAD_BYTES
    guard(app, host, token)

    @contextmanager
    def turn() -> Iterator[None]:
        with lock:
            session.refresh()
            yield

    @app.errorhandler(JaxdetError)
    @app.errorhandler(OSError)
    @app.errorhandler(HTTPException)
    def explain(error: Exception) -> tuple[dict[str, Any], int]:
        if isinstance(error, HTTPException):
            return {"error": error.description}, error.code or 500
        return {"error": str(error)}, 500 if isinstance(error, OSError) else 400

    @app.get("/")
    def page() -> Response:
        return app.send_static_file("index.html")

    @app.get("/api/search")
    def search() -> dict[str, Any]:
        with turn():
            return _search(session)

    @app.post("/api/images")
    def add_image() -> dict[str, str]:
        content = request.get_data()
        with turn():
            return {"image": session.keep_image(content)}

    @app.post("/api/marks")
    def mark() -> dict[str, Any]:
        change = _change()
        with turn():
            return dict(zip(("concept", "previous"), session.mark(*change), strict=True))

    @app.get("/marks.csv")
    def export() -> Response:
        with turn():
            return Response(labels_text(session.book.marks), mimetype="text/csv")

    @app.get("/thumbnail")
    def thumbnail() -> Response:
        row = session.row(request.args["file"], _number("start", 0))
        return Response(
            session.scanner.shots.thumbnail(row),
            mimetype="image/jpeg",
            headers={"Cache-Control": "private, max-age=60"},
        )

    @app.get("/api/source")
    def source() -> dict[str, float]:
        """What a player's clock shows at the first frame."""
        path = _source(session)
        return {"offset": 0.0 if is_still(path.name) else max(0.0, open_video(path).start_seconds)}

    @app.get("/media")
    def media() -> Response:
        path = _source(session)
        kind = mimetypes.guess_type(f"file{path.suffix}")[0]
        return send_file(
            path, kind if kind in _MEDIA_TYPES else "application/octet-stream", download_name=f"shot{path.suffix}"
        )

    return app


def _number(name: str, default: float) -> float:
    try:
        if 0 <= (value := float(request.args.get(name) or default)) < np.inf:
            return value
    except ValueError:
        pass
    raise JaxdetError(f"“{name}” must be a number of 0 or more.")


def _change() -> tuple[str, str, float, str | None]:
    match request.get_json():
        case {"concept": str(name), "file": str(file), "start": int(start) | float(start), "label": label}:
            concept = " ".join(name.encode(errors="replace").decode().split())
            if 0 < len(concept) <= MAX_NAME_LENGTH and label in ("positive", "negative", None):
                return concept, file, float(start), label
    raise JaxdetError(f"A mark needs a file, a start, a label, and a name of at most {MAX_NAME_LENGTH} letters.")


def _source(session: Session) -> Path:
    file, shots = request.args["file"], session.scanner.shots
    if file not in shots.catalogue.files:
        abort(404, "That file is not in the index.")
    return shots.source(file) or abort(
        404,
        f"{file} is no longer in {shots.manifest.folder}, so here is the shot's keyframe. "
        "If the folder has moved, run jaxdet index on its new place.",
    )


def _search(session: Session) -> dict[str, Any]:
    asked, scanner = {name: value.strip() for name, value in request.args.items() if value.strip()}, session.scanner
    scanner.require_shots()
    query = Query(then=asked.get("then"), within=_number("within", Query.within), has=request.args.getlist("has"))
    concept = spelled_as_known(asked.get("concept", ""), session.book.concepts)
    if concept in session.concepts:
        query = replace(query, concept=session.concepts[concept])
    elif concept:
        query = replace(query, words=concept if scanner.knows_words else None)
    elif "words" in asked:
        query = replace(query, words=asked["words"])
    elif "file" in asked:
        row = session.row(request.args["file"], _number("start", 0))
        query = replace(query, example=scanner.descriptions(np.array([row]))[0])
    elif "image" in asked:
        if asked["image"] not in session.images:
            raise JaxdetError("That image is no longer held. Drop it on the page again.")
        query = replace(query, example=session.images[asked["image"]])
    top = int(np.clip(_number("top", 48), 1, MAX_RESULTS))
    found = session.results(query, concept, top, review=bool(concept) and "review" in asked)
    nothing = (
        "Nothing is marked yet."
        if "review" in asked
        else "No shot meets all of that. Loosen the filter, or allow more seconds between the two shots."
    )
    return found | {
        "more": found["more"] and top < MAX_RESULTS,
        "message": None if found["results"] else nothing,
        "shots": len(scanner.shots),
        "files": len(scanner.catalogue.files),
        "concepts": sorted(session.concepts, key=str.casefold),
        "classes": scanner.vocabulary.classes,
    }
