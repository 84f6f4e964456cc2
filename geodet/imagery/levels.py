"""A raster at one cheap scale: an overview or the full image, halved zero or more times."""

import threading
from collections import OrderedDict
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import nullcontext
from typing import Protocol

import cv2
import numpy as np

from geodet.arrays import Pixels
from geodet.imagery.window import Window, round_up

_CACHE_BYTES = 32 << 20
_TILE_PX = 512
_SLAB_PIXELS = 1 << 21


class Level(Protocol):
    scale: tuple[float, float]
    """Source pixels to one of this level's, across and down."""
    extent: Window
    by_rows: bool
    """Whether the file is stored in whole rows, so that chips should be taken row by row."""

    def read(self, window: Window) -> Pixels | None:
        """RGBA, transparent past the edges. None may stand for a window with nothing valid."""


def halve(rgba: Pixels, times: int) -> Pixels:
    """Average blocks of 2x2 pixels, repeatedly. An odd last row or column is doubled first."""
    for _ in range(times):
        rows, cols = rgba.shape[:2]
        if rows % 2 or cols % 2:
            rgba = cv2.copyMakeBorder(rgba, 0, rows % 2, 0, cols % 2, cv2.BORDER_REPLICATE)
        rgba = cv2.resize(rgba, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
    return rgba


def _assemble(window: Window, parts: list[tuple[Window, Pixels]]) -> Pixels:
    rgba = np.zeros((window.height, window.width, 4), np.uint8)
    for place, pixels in parts:
        if (shared := place & window).area:
            rgba[shared.within(window)] = pixels[shared.within(place)]
    return rgba


class ArrayLevel:
    """A level that is held whole in memory."""

    by_rows = False

    def __init__(self, rgba: Pixels, scale: float = 1) -> None:
        self.scale = (scale, scale)
        self.extent = Window(0, 0, rgba.shape[1], rgba.shape[0])
        self._rgba = rgba

    def read(self, window: Window) -> Pixels | None:
        return _assemble(window, [(self.extent, self._rgba)])


class StreamedLevel:
    """A level that is decoded in tiles as it is asked for.

    Tiles follow the file's own blocks and are cached after halving, so chips that overlap, on
    whichever threads, decode a block once. A file stored in rows has tiles as wide as itself,
    and keeps as many as one row of chips needs.
    """

    def __init__(
        self,
        decode: Callable[[Window], Pixels | None],
        stored: Window,
        stored_scale: tuple[float, float],
        block: tuple[int, int],
        halvings: int,
        sequential: bool,
    ) -> None:
        factor = 1 << halvings
        self.scale = (stored_scale[0] * factor, stored_scale[1] * factor)
        self.extent = Window(0, 0, -(-stored.width // factor), -(-stored.height // factor))
        self.by_rows = block[1] >= stored.width
        rows = max(_SLAB_PIXELS // stored.width, 1) if self.by_rows else _TILE_PX
        cols = stored.width if self.by_rows else _TILE_PX
        self._tile_size = (
            round_up(round_up(cols, block[1]), factor) // factor,
            round_up(round_up(rows, block[0]), factor) // factor,
        )
        self._decode, self._stored, self._halvings = decode, stored, halvings
        self._tiles: OrderedDict[Window, Future[Pixels | None]] = OrderedDict()
        self._capacity = _CACHE_BYTES // (4 * self._tile_size[0] * self._tile_size[1])
        self._tiles_lock = threading.Lock()
        # Going back in a JPEG or PNG restarts its decoder, so readers take turns.
        self._turn = threading.Lock() if sequential else nullcontext()

    def read(self, window: Window) -> Pixels | None:
        if not (inside := window & self.extent).area:
            return None
        cells = inside.cells(*self._tile_size)
        self._capacity = max(self._capacity, len(cells) * 3 // 2 + 2)
        with self._turn:
            # Decode what nobody has claimed before waiting for what somebody has.
            pending = [self._claim(cell) for cell in cells]
        tiles = zip(cells, (tile.result() for tile in pending), strict=True)
        parts = [(cell & self.extent, pixels) for cell, pixels in tiles if pixels is not None]
        return _assemble(window, parts) if parts else None

    def _claim(self, cell: Window) -> Future[Pixels | None]:
        with self._tiles_lock:
            if cell in self._tiles:
                return self._tiles[cell]
            tile = self._tiles[cell] = Future()
            while len(self._tiles) > self._capacity:
                self._tiles.popitem(last=False)
        try:
            factor = 1 << self._halvings
            pixels = self._decode(cell.scaled(factor, factor) & self._stored)
            tile.set_result(None if pixels is None else halve(pixels, self._halvings))
        except BaseException as error:  # other threads may be waiting on this tile
            tile.set_exception(error)
            raise
        return tile
