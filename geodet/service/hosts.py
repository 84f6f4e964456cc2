"""Keeping other sites' pages, open in the user's browser, away from a server on loopback."""

from collections.abc import Collection
from ipaddress import ip_address
from urllib.parse import urlsplit

from flask import Flask, request
from werkzeug.exceptions import Forbidden

_REMEDY = "Behind a proxy, give geodet serve that name as its option allow-host."


def refuse_other_sites(app: Flask, allowed_hosts: Collection[str] = ()) -> None:
    """Answer 403 to a request for a name other than loopback's, or from another site's page.

    Any page can post a form to 127.0.0.1, and can read the answer too by pointing its own name
    there. `allowed_hosts` are the names under which a proxy shares the server.
    """
    allowed = {_host_name(f"//{name}") for name in allowed_hosts} - {""}

    @app.before_request
    def check() -> None:
        host, origin = request.headers.get("Host", "localhost"), request.headers.get("Origin")
        if not (is_loopback(name := _host_name(f"//{host}")) or name in allowed):
            raise Forbidden(f"This server does not answer to {host!r:.100}. {_REMEDY}")
        if origin is None or origin.lower() == f"http://{host.lower()}":
            return
        if _host_name(origin) not in allowed:
            raise Forbidden(f"Pages from {origin!r:.100} may not use this server. {_REMEDY}")


def is_loopback(name: str) -> bool:
    try:
        return ip_address(name).is_loopback
    except ValueError:
        return name == "localhost"


def _host_name(url: str) -> str:
    try:
        return urlsplit(url).hostname or ""
    except ValueError:
        return ""
