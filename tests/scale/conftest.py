from contextlib import contextmanager

import pytest

import liftkit as lk
from liftkit.engine.partitions import Streamed


@pytest.fixture
def spill(tmp_path):
    folder = tmp_path / "spill"
    folder.mkdir()
    return folder


@pytest.fixture
def streaming(spill, monkeypatch):
    """Within it, memory is so short that tables of a few thousand rows stream; and at least one must."""
    passes, keyed = [], Streamed._keyed

    def counting(self, work):
        passes.append(0)
        place = len(passes) - 1
        for result in keyed(self, work):
            passes[place] += 1
            yield result

    monkeypatch.setattr(Streamed, "_keyed", counting)

    @contextmanager
    def short_of_memory():
        passes.clear()
        with lk.configure(memory_limit="1MB", threads=2, spill_folder=spill):
            yield
        assert max(passes, default=0) > 3

    return short_of_memory
