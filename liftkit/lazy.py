"""Code named by text, such as "metrics.gains:gains", so that a registry can list it without importing it."""

from importlib import import_module
from operator import attrgetter
from typing import Any


def resolve(reference: str) -> Any:
    """Import the module before the colon, which is relative to `liftkit`, and return the name after it."""
    module, _, name = reference.partition(":")
    return attrgetter(name)(import_module(f"liftkit.{module}"))
