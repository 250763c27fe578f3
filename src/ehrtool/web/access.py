"""Who may call the service: the token, and the checks against cross-site requests."""

import base64
import hmac
import re
from collections.abc import Mapping
from contextlib import suppress

from fastapi import HTTPException, Request

from ehrtool.errors import UsageError

LOOPBACK_ADDRESS = "127.0.0.1"
MIN_TOKEN_CHARACTERS = 16
_LOOPBACK_HOST = re.compile(r"(?i)(localhost|127\.0\.0\.1|\[::1\])(:\d+)?")
_TOKEN = re.compile(rf"[!-~]{{{MIN_TOKEN_CHARACTERS},}}")


def resolve_address(host: str) -> str:
    """Return the address to bind for `host`."""
    return LOOPBACK_ADDRESS if host.lower() == "localhost" else host


def validate_address(host: str, token: str | None) -> str:
    """Return the address to bind for `host`. Any but 127.0.0.1 needs a `token`."""
    address = resolve_address(host)
    hint = f"Set EHRTOOL_TOKEN to {MIN_TOKEN_CHARACTERS} or more random letters and digits."
    if token is None and address != LOOPBACK_ADDRESS:
        raise UsageError(f'`host="{host}"` needs a token, as it is not 127.0.0.1.', hint=hint)
    if token is not None and not _TOKEN.fullmatch(token):
        raise UsageError("the token is too short, or is not ASCII without spaces.", hint=hint)
    return address


def check_site(headers: Mapping[str, str], has_token: bool) -> None:
    """Raise a 403 if `headers` show that a page of another site made the request."""
    host, origin = headers.get("host", ""), headers.get("origin")
    # After DNS rebinding, a page is of the same origin under its own name, but has no token.
    if not has_token and not _LOOPBACK_HOST.fullmatch(host):
        message = "the Host header must be 127.0.0.1 or localhost, unless the service has a token."
        raise HTTPException(403, message)
    if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
        raise HTTPException(403, "the Origin header names another site.")


def check_service_access(token: str | None, request: Request) -> None:
    """Raise a 401 or 403 unless `request` may call a service with `token`. /health needs none."""
    check_site(request.headers, token is not None)
    is_open = token is None or request.scope["path"] == "/health"
    if not (is_open or hmac.compare_digest(read_token(request.headers), (token or "").encode())):
        message = "the token is missing or wrong. Send the header Authorization: Bearer TOKEN."
        raise HTTPException(401, message, {"WWW-Authenticate": 'Basic realm="ehrtool"'})


def read_token(headers: Mapping[str, str]) -> bytes:
    """Return the bearer token or Basic password in `headers`, or empty bytes."""
    scheme, _, credentials = headers.get("authorization", "").partition(" ")
    candidate = b""
    if scheme.lower() == "bearer":
        candidate = credentials.strip().encode()
    elif scheme.lower() == "basic":  # The only scheme of Label Studio, and of a browser's prompt.
        with suppress(ValueError):
            candidate = base64.b64decode(credentials).partition(b":")[2]
    return candidate
