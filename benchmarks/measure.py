"""What the benchmarks share: where things are, and timing a whole process."""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median
from typing import NamedTuple

DATA = Path(os.environ["GEODET_DATA"]).resolve()
WORK = Path(tempfile.gettempdir(), "geodet-benchmarks")
"""Generated inputs and peers' models, kept between runs."""
WORK.mkdir(exist_ok=True)
GEODET = Path(sys.executable).with_name("geodet")

# A child's peak memory starts at that of the process that forks it, so a small one forks it.
_LAUNCHER = """
import resource, subprocess, sys
status = subprocess.call(sys.argv[1:])
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss, file=sys.stderr)
sys.exit(status)
"""


class Measured(NamedTuple):
    seconds: float
    megabytes: float
    output: str


def run(*command):
    """Wall time and peak resident memory. Linux only."""
    started = time.perf_counter()
    launcher = [sys.executable, "-S", "-c", _LAUNCHER]
    done = subprocess.run([*launcher, *map(str, command)], capture_output=True, text=True)
    seconds = time.perf_counter() - started
    if done.returncode:
        sys.exit(f"{command} failed:\n{done.stderr}")
    return Measured(seconds, int(done.stderr.split()[-1]) * 1024 / 1e6, done.stdout)


def in_turn(commands, rounds):
    """Run each named command once a round. Gives its median time and its highest memory."""
    runs = [{name: run(*command) for name, command in commands.items()} for _ in range(rounds)]
    return {
        name: Measured(
            median(each[name].seconds for each in runs),
            max(each[name].megabytes for each in runs),
            runs[-1][name].output,
        )
        for name in commands
    }


def detect_command(source, *options):
    return [GEODET, "detect", source, "-o", WORK / "found.gpkg", "--overwrite", "--json", *options]


def print_row(*cells):
    print("|", " | ".join(map(str, cells)), "|", flush=True)


def print_header(*cells):
    print()
    print_row(*cells)
    print("|" + "---|" * len(cells))
