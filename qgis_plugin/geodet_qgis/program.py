"""Running the geodet program as it would run outside QGIS."""

from __future__ import annotations

import os
import re
import shutil
import signal
import subprocess
import threading
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from qgis.core import QgsProcessingException, QgsProcessingFeedback

# These point at QGIS's own Python, PROJ, GDAL and Qt, whose versions are not geodet's.
_QGIS_VARIABLES = re.compile(
    r"PYTHON|PROJ_|GDAL_|OGR_|CPL_|GEOTIFF_CSV|QGIS_|QT_|LD_LIBRARY_PATH|LD_PRELOAD|DYLD_"
)
_PROGRESS_BAR = re.compile(r"\w+ +(\d+)%\|[^|]*\| \S+, \S+ left")
_ERROR = "Error: "
_GRACE_S = 2


def find_program(setting: str | None) -> str:
    """The program in the setting or, with none, on the path or where pipx and uv put it."""
    folders = os.pathsep.join([*os.get_exec_path(), str(Path.home() / ".local" / "bin")])
    if program := shutil.which(setting or "geodet", path=folders):
        return program
    raise QgsProcessingException(
        f"Cannot find the program {setting or 'geodet'}. Install geodet, and give its path in "
        "Settings > Options > Processing > Providers > geodet."
    )


def own_environment(inherited: Mapping[str, str]) -> dict[str, str]:
    kept = {name: value for name, value in inherited.items() if not _QGIS_VARIABLES.match(name)}
    return {**kept, "PYTHONIOENCODING": "utf-8"}


def run_program(command: Sequence[str], feedback: QgsProcessingFeedback) -> None:
    """Relay its progress and messages until it ends or is cancelled. Raises if it fails."""
    try:
        process = subprocess.Popen(
            command,
            env=own_environment(os.environ),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            encoding="utf-8",
            errors="replace",
            creationflags=getattr(subprocess, "CREATE_NO_WINDOW", 0),
        )
    except OSError as error:
        raise QgsProcessingException(f"Cannot run {command[0]}: {error.strerror}.") from error
    with process:
        ended = threading.Event()
        watcher = threading.Thread(target=_stop_if_cancelled, args=(process, feedback, ended))
        watcher.start()
        try:
            errors = _relay(process.stdout or (), feedback)
        finally:
            ended.set()
            watcher.join()
    if process.returncode and not feedback.isCanceled():
        raise QgsProcessingException(
            "\n".join(errors) or f"geodet stopped with code {process.returncode}."
        )


def _relay(lines: Iterable[str], feedback: QgsProcessingFeedback) -> list[str]:
    """Returns the errors."""
    errors = []
    for line in lines:
        if bar := _PROGRESS_BAR.match(line):
            feedback.setProgress(int(bar[1]))
            line = line[bar.end() :]  # a warning may follow the bar on its line
        if line.startswith(_ERROR):
            errors.append(line.removeprefix(_ERROR).strip())
        elif line.strip():
            feedback.pushInfo(line.strip())
    return errors


def _stop_if_cancelled(
    process: subprocess.Popen[str], feedback: QgsProcessingFeedback, ended: threading.Event
) -> None:
    while not ended.wait(0.05):
        if feedback.isCanceled():
            # An interrupt lets geodet remove its draft. Windows has none for a windowless program.
            process.send_signal(signal.SIGINT if os.name == "posix" else signal.SIGTERM)
            if not ended.wait(_GRACE_S):
                process.kill()
            return
