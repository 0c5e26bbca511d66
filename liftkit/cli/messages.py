"""The library's messages show Python arguments. On the command line the same ways out are options."""

import re
from collections.abc import Collection, Iterable

from liftkit.phrases import QUOTED, with_source_options

_START = r"(?<![^\s(])"  # of a word, and not inside a path or a term
_END = r"(?=[.,;:)]*(?:\s|$))"


def in_options(message: str, arguments: Collection[str], paths: Iterable[str] = ()) -> str:
    """`arguments` are those that have an option. Quoted text, terms and the `paths` are the user's, and stay."""

    def option(name: str) -> str:
        return "--source-sql" if name == "sql" else f"--{name.replace('_', '-')}"

    def reworded(found: re.Match[str]) -> str:
        if found["filter"]:
            return "drop them from the file."
        name = found["setting"] or found["keyword"] or found["bare"]
        return (
            " ".join(filter(None, (option(name), found["value"] or found["item"]))) if name in arguments else found[0]
        )

    message = with_source_options(message, lambda name, value: f"{option(name)} {value}")
    # A term repeats its column's name without quotes. One with no space in it is never a word by itself there.
    names = [found[1:-1] for found in re.findall(QUOTED, message) if " " in found[1:-1].strip()]
    value = rf"{QUOTED}|\d+"
    patterns = [
        QUOTED,
        *(rf"{_START}{re.escape(name)}=" for name in names),
        *(rf"{_START}{re.escape(path)}{_END}" for path in paths),
        r"(?P<filter>pass data\..*\)\.$)",
        r"lk\.configure\((?P<setting>\w+)=\.\.\.\)",
        rf"{_START}(?P<keyword>\w+)=(?:(?P<value>{value})|\[(?P<item>{value})\])?{_END}",
        rf"{_START}(?P<bare>[a-z]+_\w+){_END}",
    ]
    return re.sub("|".join(patterns), reworded, message)
