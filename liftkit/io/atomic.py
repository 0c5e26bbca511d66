"""Atomic writes. A file is written as a draft and then renamed, and files that belong together are renamed together."""

import os
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import polars as pl

from liftkit.engine import scratch
from liftkit.errors import DataError


class _Draft(NamedTuple):
    name: Path  # as the user gave it
    target: Path
    file: Path


class _Group(NamedTuple):
    cleanup: ExitStack
    drafts: list[_Draft]


_group: ContextVar[_Group | None] = ContextVar("group", default=None)


@contextmanager
def write_errors(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise DataError(f"Could not write {path}: {error.strerror or error}.") from error
    except (pl.exceptions.ComputeError, pl.exceptions.PanicException) as error:
        raise DataError(f"Could not write {path}: {str(error).splitlines()[0]}.") from error


def check_replaceable(path: Path) -> None:
    if path.exists() and not path.is_file():
        kind = "a folder" if path.is_dir() else "a pipe or a device"
        raise DataError(f"Could not write {path}: it is {kind}. Name a file.")


@contextmanager
def all_or_none() -> Iterator[_Group]:
    """Files written in this block are renamed when it ends. If one rename fails, all older files stay as they were."""
    if outer := _group.get():
        yield outer
        return
    with ExitStack() as cleanup:
        token = _group.set(group := _Group(cleanup, []))
        cleanup.callback(_group.reset, token)
        yield group
        _put_in_place(group.drafts)


@contextmanager
def atomic_write(path: str | os.PathLike[str]) -> Iterator[Path]:
    """Yield a draft to write to, which replaces `path` only once the writing has succeeded."""
    name = Path(path)
    with all_or_none() as group, write_errors(name):
        check_replaceable(name.expanduser())
        target = Path(os.path.realpath(name.expanduser()))
        folder = scratch.Scratch(inside=target.parent)
        group.cleanup.callback(lambda: folder.remove())  # the reference also keeps the folder until then
        draft = _Draft(name, target, folder.path / target.name)
        yield draft.file
        if target.exists():
            draft.file.chmod(target.stat().st_mode)
        group.drafts.append(draft)


def _put_in_place(drafts: list[_Draft]) -> None:
    """Move the older files away first, so that even a kill between two steps leaves no new file beside an old one."""
    with scratch.in_use, ExitStack() as undo:

        def move(draft: _Draft, source: Path, destination: Path) -> None:
            with write_errors(draft.name):
                source.replace(destination)
            undo.callback(destination.rename, source)

        if len(drafts) > 1:  # one file takes the older one's place in a single step
            for draft in reversed(drafts):
                if draft.target.is_file():
                    move(draft, draft.target, draft.file.with_name("older" if draft.file.name != "older" else "old"))
        for draft in drafts:
            move(draft, draft.file, draft.target)
        undo.pop_all()
