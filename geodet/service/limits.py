"""What the service refuses to take on."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Limits:
    megabytes: int = 256
    """Of a request's body."""
    megapixels: int = 250
    waiting: int = 32
    """Requests that may queue behind those at work."""

    @property
    def body_bytes(self) -> int:
        return self.megabytes * 10**6

    @property
    def too_many_bytes(self) -> str:
        return f"The request is past the limit of {self.megabytes:,} MB. Use geodet detect."
