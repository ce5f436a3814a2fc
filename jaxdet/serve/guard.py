"""Who may talk to the server: this machine's own pages, or whoever has the token."""

import hmac
import re
from urllib.parse import urlencode

from flask import Flask, Response, abort, redirect, request
from werkzeug.wrappers import Response as BaseResponse

_LOOPBACK_NAMES = ["localhost", "127.0.0.1", "[::1]"]
_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; base-uri 'none'; form-action 'self'; frame-ancestors 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
}


def guard(app: Flask, host: str, token: str | None) -> None:
    """Without a token, only loopback names are answered: another site can point its own name at this machine."""

    @app.before_request
    def check() -> BaseResponse | None:
        if not token and re.sub(r":\d+$", "", request.host).lower() not in (*_LOOPBACK_NAMES, host.lower()):
            abort(403, "This server answers to localhost only.")
        origin = request.headers.get("Origin")
        fetched_by_another = request.headers.get("Sec-Fetch-Site") in ("cross-site", "same-site")
        if (origin and origin.partition("://")[2] != request.host) or (fetched_by_another and request.path != "/"):
            abort(403, "Requests from other sites are refused.")
        return _admit(token) if token else None

    @app.after_request
    def confine(response: Response) -> Response:
        response.headers.update(_HEADERS)
        return response


def _admit(token: str) -> BaseResponse | None:
    # Browsers share cookies among ports.
    cookie = f"jaxdet-{request.environ['SERVER_PORT']}"
    offered = request.args.get("token") or request.cookies.get(cookie, "")
    if not hmac.compare_digest(offered.encode(), token.encode()):
        abort(401, "Open the address that jaxdet serve printed, with its token.")
    if request.path != "/" or "token" not in request.args:
        return None
    # The token leaves the address bar, so that a shared link to a search does not carry it.
    response = redirect("./?" + urlencode({name: value for name, value in request.args.items() if name != "token"}))
    response.set_cookie(cookie, token, httponly=True, samesite="Lax")
    return response
