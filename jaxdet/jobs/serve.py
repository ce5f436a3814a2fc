"""`jaxdet serve`: the search page."""

import logging
import secrets
import socket
from collections.abc import Callable
from ipaddress import ip_address
from pathlib import Path
from urllib.parse import quote

from waitress import create_server

from jaxdet.errors import JaxdetError
from jaxdet.limits import MAX_UPLOAD_BYTES
from jaxdet.serve.app import create_app
from jaxdet.serve.session import Session

_THREADS = 8  # A browser opens six connections.


def access_token(address: str, token: str | None) -> str | None:
    """Anything but loopback needs one, so one is made up if none is given."""
    return token or (None if ip_address(address).is_loopback else secrets.token_urlsafe(24))


def serve_index(
    index: Path | str,
    *,
    host: str = "127.0.0.1",
    port: int = 8765,
    token: str | None = None,
    announce: Callable[[str], object] = print,
) -> None:
    """Serve the search page until interrupted.

    Args:
        index: What `build_index` made.
        host: The address to listen on.
        port: 0 takes any free port.
        token: What visitors must show. One is made up for any address but loopback.
        announce: Called with the page's URL once it is ready.
    """
    session = Session(Path(index))
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except (OSError, OverflowError) as error:
        raise JaxdetError(f"cannot listen on {host}, port {port}; choose another --port or --host ({error})") from error
    with listener:
        address, port = listener.getsockname()[:2]
        token = access_token(address, token)
        name = socket.gethostname() if ip_address(address).is_unspecified else f"[{host}]" if ":" in host else host
        session.warm_up()
        # A grid's thumbnails all come at once, and waitress would warn of its queue each time.
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        app = create_app(session, name, token)
        server = create_server(app, sockets=[listener], threads=_THREADS, max_request_body_size=2 * MAX_UPLOAD_BYTES)
        announce(f"http://{name}:{port}/" + (f"?token={quote(token, safe='')}" if token else ""))
        server.run()
