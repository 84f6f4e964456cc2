"""Reporting progress."""

from collections.abc import Callable
from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm

Progress = Callable[[float], object]
"""Called with each further share of a job that is done; the shares add up to 1."""


def no_progress(_: float) -> None:
    """The `Progress` of a job that nobody watches."""


def part_of(progress: Progress, share: float) -> Progress:
    """The `Progress` of a step that is `share` of the job."""
    return lambda done: progress(done * share)


def progress_bar(title: str, show: bool | None) -> "tqdm[NoReturn]":
    """A bar on stderr that runs from 0 to 1. With `show` None it appears only in a terminal."""
    from tqdm import tqdm

    return tqdm(
        desc=title,
        total=1.000001,  # shares that add up to 1 may overshoot it by rounding
        bar_format="{desc} {percentage:3.0f}%|{bar}| {elapsed}, {remaining} left{postfix}",
        disable=None if show is None else not show,
        leave=False,
        smoothing=0.05,
        miniters=0,
        mininterval=0.25,
    )
