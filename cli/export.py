"""`geodet export`"""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from . import options as o


def export(
    output: Annotated[Path, Option("--output", "-o", metavar="OUT", help="An .onnx file.")],
    model: Annotated[
        str | None, Argument(metavar="[NAME|FILE]", help="The model. Default: cars.")
    ] = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Write a model's CPU graph as a standalone ONNX file."""
    from geodet.models.exchange import export_onnx
    from geodet.models.store import model_for

    loaded = model_for(model, None)
    export_onnx(loaded, output, overwrite)
    print(f"{loaded.card.name} -> {output}")
