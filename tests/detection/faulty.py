"""The blob model, with something dreadful happening at a chosen chip."""

import os
import signal
from contextlib import suppress
from pathlib import Path

from tests.helpers import BlobModel, BlobRunner, blob_model


class FaultyRunner(BlobRunner):
    def __init__(self, fault):
        super().__init__()
        self.fault = fault

    def __call__(self, images, threshold):
        self.fault(self.chips)
        return super().__call__(images, threshold)


class FaultyModel(BlobModel):
    """`fault` is called before each chip with the number that this process has done."""

    def __init__(self, fault):
        super().__init__(blob_model().card, b"", b"")
        self.fault = fault

    def __reduce__(self):
        return type(self), (self.fault,)

    def _start(self, device):
        return FaultyRunner(self.fault)


def interrupt(after, chips):
    if chips >= after:
        raise KeyboardInterrupt


def die_once(marker, after, chips):
    """The first process to get this far ends at once, as if its machine had lost power."""
    if chips == after:
        with suppress(FileExistsError):
            Path(marker).touch(exist_ok=False)
            os._exit(9)


def end_process(pid, chips):
    if chips == 3:
        os.kill(pid, signal.SIGKILL)
