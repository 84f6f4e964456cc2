"""The application under waitress."""

import logging
import signal
import socket
import time
from collections.abc import Sequence
from typing import Any, cast

from waitress import wasyncore
from waitress.channel import HTTPChannel
from waitress.server import BaseWSGIServer, create_server
from waitress.task import ErrorTask

from geodet.detection.options import SearchOptions
from geodet.errors import GeodetError, reason
from geodet.models.model import Model
from geodet.models.store import model_for
from geodet.scanning.scanner import Scanner
from geodet.service.app import create_app, error_body
from geodet.service.hosts import is_loopback
from geodet.service.limits import Limits
from geodet.service.memory import hold_memory_level

_SPARE_THREADS = 4  # for /health and refusals while every place is taken
_SPARE_CONNECTIONS = 200
_LINGERING_CONNECTIONS = 100
_LINGER_S = 10


def run_server(
    model: str | Model | None,
    host: str,
    port: int,
    limits: Limits,
    device: str = "auto",
    workers: int | None = None,
    allowed_hosts: Sequence[str] = (),
) -> None:
    """Print the address, and serve until interrupted or terminated. For the main thread."""
    options = SearchOptions.parse(device=device, workers=workers)
    loaded = model_for(model, None)
    with (
        _listen(host, port) as listener,
        Scanner(loaded, options.device, options.workers) as scanner,
    ):
        loaded.runner(device)  # so that a bad model fails now, and the first request is quick
        hold_memory_level(scanner.workers)
        threads = scanner.workers + limits.waiting + _SPARE_THREADS
        connections = threads + _SPARE_CONNECTIONS
        settings: dict[str, Any] = {
            "sockets": [listener],
            "threads": threads,
            "connection_limit": connections + _LINGERING_CONNECTIONS,
            "max_request_body_size": limits.body_bytes + 1,
            "recv_bytes": 1 << 18,
            "ident": "geodet",
        }
        address, port = listener.getsockname()[:2]
        app = create_app(scanner, limits, _names_to_answer(host, address, allowed_hosts))
        server = cast(BaseWSGIServer, create_server(app, **settings))
        server.channel_class = _channel_class(limits, connections)
        logging.getLogger("waitress.queue").setLevel(logging.ERROR)
        signal.signal(signal.SIGTERM, signal.default_int_handler)  # uploads are then deleted too
        address = f"[{address}]" if ":" in address else address
        print(f"Serving {loaded.card.name} on http://{address}:{port}/", flush=True)
        server.run()


def _listen(host: str, port: int) -> socket.socket:
    if not host.strip():  # which the system would take as every address
        raise GeodetError("$host needs an address, such as 127.0.0.1.", "host")
    try:
        family = socket.AF_INET6 if ":" in host else socket.AF_INET
        return socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        cause = reason(error).partition(" (while")[0]
        raise GeodetError(
            f"Cannot listen on {host} port {port}: {cause}. Pass another $port or $host.",
            "port",
            "host",
        ) from error


def _names_to_answer(host: str, address: str, allowed_hosts: Sequence[str]) -> list[str] | None:
    """Those besides loopback's own, or None for any: other machines have their own for this one."""
    if not is_loopback(address):
        return None
    return [*allowed_hosts] if is_loopback(host) else [host, *allowed_hosts]


def _channel_class(limits: Limits, most_connections: int) -> type[HTTPChannel]:
    """Waitress's connection, made to refuse in JSON and to keep room for the next client."""

    class Refusal(ErrorTask):
        """Oversized and malformed requests are turned away before the application sees them."""

        def execute(self) -> None:
            error = cast(Any, self.request).error
            body = error_body(limits.too_many_bytes if error.code == 413 else f"{error.body}.")
            self.status = f"{error.code} {error.reason}"
            self.response_headers = [("Content-Type", "application/json"), ("Connection", "close")]
            self.close_on_finish, self.content_length = True, len(body)
            cast(Channel, self.channel).refused = True
            self.write(body)

    class Channel(HTTPChannel):
        error_task_class = Refusal
        refused = False

        def __init__(self, server: Any, *args: Any, **kwargs: Any) -> None:
            # At its own limit waitress stops accepting, so stalled clients would shut out all.
            if len(server.active_channels) >= most_connections:
                idle = [each for each in server.active_channels.values() if not each.requests]
                if idle:
                    min(idle, key=lambda each: each.last_activity).handle_close()
            super().__init__(server, *args, **kwargs)

        def handle_close(self) -> None:
            if self.refused and self.socket is not None:
                _Linger(self.socket.dup(), cast(Any, self)._map)
            super().handle_close()

    return Channel


class _Linger(wasyncore.dispatcher):
    """Discards the rest of a refused request for a while.

    Closing on a client that is still sending resets the connection, and it never reads why.
    """

    def __init__(self, connection: socket.socket, sockets: Any) -> None:
        super().__init__(connection, sockets)
        self.connected = True
        self._deadline = time.monotonic() + _LINGER_S

    def writable(self) -> bool:
        return time.monotonic() > self._deadline

    def handle_read(self) -> None:
        self.recv(1 << 18)

    def handle_write(self) -> None:
        self.close()

    def handle_close(self) -> None:
        self.close()
