"""Phrases that many messages share."""

from collections.abc import Iterable
from typing import SupportsInt


def printable(text: str) -> str:
    """Control characters in users' text would be commands to the terminal."""
    return text if text.isprintable() else "".join(each if each.isprintable() else repr(each)[1:-1] for each in text)


def counted(n: SupportsInt, noun: str) -> str:
    """`1 row`, `1,200 rows`."""
    return f"{int(n):,} {noun}{'' if n == 1 else 's'}"


def _shortened(shown: str) -> str:
    """The closing quote stays, so that a reader sees where the user's text ends."""
    return shown if len(shown) <= 80 else shown[:76].rstrip("\\") + "..." + shown[-1]


def listed(values: Iterable[object], most: int = 5) -> str:
    """The first few values, quoted, and how many more there are."""
    values = list(values)
    shown = ", ".join(_shortened(repr(value)) for value in values[:most])
    return shown if len(values) <= most else f"{shown} and {len(values) - most:,} more"


def did_you_mean(name: str, choices: Iterable[str]) -> str:
    """A sentence that offers the nearest choices, or nothing if none is near."""
    from difflib import get_close_matches

    by_lower_case = {choice.lower(): choice for choice in choices}
    near = get_close_matches(name.lower(), by_lower_case, n=3)
    near = near or [choice for choice in by_lower_case if name.strip() and name.lower() in choice][:3]
    return f" Did you mean {' or '.join(repr(by_lower_case[match]) for match in near)}?" if near else ""
