"""The listening socket, and the uvicorn server on it."""

import socket

import uvicorn
from starlette.types import ASGIApp

from ehrtool.errors import UsageError
from ehrtool.progress import Progress
from ehrtool.web.access import LOOPBACK_ADDRESS

_SHUTDOWN_TIMEOUT_SECONDS = 30


def create_listener(address: str, port: int) -> socket.socket:
    """Return a TCP socket that listens on `port` of `address`."""
    if not 0 <= port < 2**16:
        raise UsageError(f"`port=` must be from 0 to 65535, got {port}.")
    family = socket.AF_INET6 if ":" in address else socket.AF_INET
    try:
        listener = socket.create_server((address, port), family=family)
    except OSError as error:
        cause = error.strerror.partition(" (")[0] if error.strerror else "invalid address"
        message = f"cannot listen on port {port} of {address}: {cause}."
        raise UsageError(message, hint="Give another `port=` or `host=`.") from None
    # Connections inherit it. asyncio sets it only on sockets that it has created.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


def announce_url(host: str, listener: socket.socket, progress: Progress) -> str:
    """Return the URL of `listener` under the name `host`, with a warning if others can reach it."""
    address, port = listener.getsockname()[:2]
    if address != LOOPBACK_ADDRESS:
        progress.note("HTTP is not encrypted. Put a TLS proxy in front of the service.")
    return f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"


def run_server(app: ASGIApp, listener: socket.socket) -> None:
    """Serve `app` on `listener` until SIGINT or SIGTERM."""
    config = uvicorn.Config(
        app,
        ws="none",
        log_level="error",
        access_log=False,  # A URL may hold text.
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_TIMEOUT_SECONDS,
    )
    uvicorn.Server(config).run([listener])
