"""The progress bar."""

from typing import TYPE_CHECKING, NoReturn

if TYPE_CHECKING:
    from tqdm import tqdm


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
