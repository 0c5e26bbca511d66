import shutil
from pathlib import Path

import pytest

import liftkit as lk
from tests.engine.processes import finished, limited, needs_linux, python

KERNEL = """
from liftkit.factor import FACTOR
from liftkit.engine.jit import kernel

@kernel
def scaled(x):
    return x * FACTOR
"""
CALL = python(
    "from liftkit.scaled import scaled; from liftkit.engine import progress\n"
    "print(scaled(10), 'compiled' if progress.current.has_compiled else 'cached')"
)


@pytest.fixture
def package(tmp_path):
    """A copy of liftkit with a kernel that takes a constant from another file, and has been run once."""
    copy = shutil.copytree(Path(lk.__file__).parent, tmp_path / "liftkit", ignore=shutil.ignore_patterns("__pycache__"))
    (copy / "scaled.py").write_text(KERNEL)
    (copy / "factor.py").write_text("FACTOR = 2")
    assert called(copy) == "20 compiled"
    return copy


def called(package, command=CALL):
    run = finished(command, cwd=package.parent, NUMBA_CACHE_DIR=package.parent / "cache", PYTHONDONTWRITEBYTECODE=1)
    assert run.returncode == 0, run.stderr
    return run.stdout.strip()


def test_the_cache_follows_every_file_of_the_package(package):
    assert called(package) == "20 cached"
    (package / "factor.py").write_text("FACTOR = 3")
    assert [called(package), called(package)] == ["30 compiled", "30 cached"]


@pytest.mark.parametrize(
    ("suffix", "damage"),
    [("nbi", lambda _: b""), ("nbc", lambda _: b""), ("nbc", lambda code: code[:1000] + bytes(2000) + code[3000:])],
    ids=["empty index", "empty code", "zeroed code"],
)
def test_a_damaged_file_is_compiled_again_and_mended(package, suffix, damage):
    (file,) = package.parent.glob(f"cache/*/*.{suffix}")
    file.write_bytes(damage(file.read_bytes()))
    assert [called(package), called(package)] == ["20 compiled", "20 cached"]


@needs_linux
def test_a_failed_write_neither_stops_the_run_nor_brings_old_code_back(package):
    (package / "factor.py").write_text("FACTOR = 3")
    (index,) = package.parent.glob("cache/*/*.nbi")
    before = index.read_bytes()
    assert called(package, limited(CALL, FSIZE=len(before) + 100)) == "30 compiled"
    assert index.read_bytes() != before  # there was room for the index, and none for the code
    assert called(package) == "30 compiled"
