"""The `geodet` command. Commands import the library only when they run, so `--help` is instant."""

import gc
import io
import logging
import os
import sys
from typing import Annotated

import typer

from geodet.errors import GeodetError, UsageError
from geodet.version import VERSION

from . import count, detect, evaluate, export, info, labels, models, serve, train
from .printing import LogFormatter, complain

app = typer.Typer(
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
for command in (
    detect.detect,
    info.info,
    count.count,
    labels.labels,
    train.train,
    evaluate.evaluate,
    models.models,
    serve.serve,
    export.export,
):
    app.command()(command)


def _print_version(wanted: bool) -> None:
    if wanted:
        print(f"geodet {VERSION}")
        raise typer.Exit


@app.callback()
def _root(
    _: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    """Find objects in drone imagery and put them on the map."""


def main() -> None:
    # Nothing here multiplies large matrices in NumPy, whose idle threads spin on start-up.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # PyTorch's threads spin too, which slows training fivefold while another program has a core.
    os.environ.setdefault("OMP_WAIT_POLICY", "PASSIVE")
    gc.set_threshold(200_000)  # imports make many objects and no garbage
    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of a file's name
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("geodet")
    log.addHandler(handler := logging.StreamHandler())
    handler.setFormatter(LogFormatter())
    log.setLevel(logging.INFO)
    log.propagate = False
    try:
        app(prog_name="geodet")
    except GeodetError as error:
        complain(error)
        sys.exit(2 if isinstance(error, UsageError) else 1)
    finally:
        gc.freeze()  # spares the exit a last search through every imported module
