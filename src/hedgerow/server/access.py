"""Who may ask: whoever has the token or, where there is none, programs on this machine."""

import functools
import hmac
import ipaddress
from urllib.parse import urlsplit

from starlette.requests import Request

from hedgerow.server.bodies import RefusedError


def refusal(request: Request, token: str | None) -> RefusedError | None:
    if token is not None:
        scheme, _, given = request.headers.get("authorization", "").partition(" ")
        is_right = hmac.compare_digest(given.strip().encode(), token.encode())
        if is_right and scheme.lower() == "bearer":
            return None
        return RefusedError(401, 'Send the header "Authorization: Bearer TOKEN".')
    # A web page could otherwise reach this server, through a name that it points at 127.0.0.1.
    if _is_local(request.headers.get("host", "localhost")):
        return None
    return RefusedError(403, "Without HEDGEROW_TOKEN, the server answers only to a local name.")


@functools.lru_cache(16)
def _is_local(host: str) -> bool:
    try:
        name = urlsplit(f"//{host}").hostname or ""
        return name == "localhost" or ipaddress.ip_address(name).is_loopback
    except ValueError:
        return False
