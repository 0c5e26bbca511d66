"""The current stage of the work. The library only records it, and the command line shows it."""

from dataclasses import dataclass


@dataclass
class Progress:
    stage: str = "Starting"
    fraction: float | None = None
    has_compiled: bool = False


current = Progress()


def begin(stage: str) -> None:
    current.stage, current.fraction = stage, None


def advance(fraction: float) -> None:
    current.fraction = fraction
