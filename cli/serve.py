"""`geodet serve`"""

from typing import Annotated

from typer import Option

from geodet.service.limits import Limits

from . import options as o


def serve(
    model: o.Model = None,
    host: Annotated[
        str, Option(metavar="ADDRESS", help="Where to listen. 0.0.0.0 opens it to the network.")
    ] = "127.0.0.1",
    port: Annotated[int, Option(metavar="N", min=0, max=65535, help="0 picks a free one.")] = 8000,
    allow_host: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="A name under which a proxy shares it. May be repeated."),
    ] = None,
    max_megabytes: Annotated[
        int, Option(metavar="N", min=1, help="The largest request.")
    ] = Limits.megabytes,
    max_megapixels: Annotated[
        int, Option(metavar="N", min=1, help="The largest image.")
    ] = Limits.megapixels,
    max_waiting: Annotated[
        int, Option(metavar="N", min=0, max=256, help="Requests that may wait for their turn.")
    ] = Limits.waiting,
    device: o.Device = "auto",
    workers: o.Workers = None,
) -> None:
    """Answer POST /predict, and serve a page to try it on."""
    from geodet.service.server import run_server

    limits = Limits(max_megabytes, max_megapixels, max_waiting)
    run_server(model, host, port, limits, device, workers, allow_host or ())
