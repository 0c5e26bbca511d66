"""liftkit in a process of its own."""

import os
import subprocess
import sys

import pytest

LIFTKIT = [sys.executable, "-m", "liftkit"]

needs_linux = pytest.mark.skipif(sys.platform != "linux", reason="it uses Linux's limits and devices")


def limited(command, **limits):
    """The command under limits such as FSIZE=1000, which stands in for a full disk."""
    code = "import os, resource, sys\n"
    code += "".join(f"resource.setrlimit(resource.RLIMIT_{name}, ({size}, {size}))\n" for name, size in limits.items())
    return [sys.executable, "-c", code + "os.execv(sys.argv[1], sys.argv[1:])", *command]


def python(code, *arguments):
    return [sys.executable, "-c", code, *arguments]


def finished(command, *, stdout=subprocess.PIPE, stderr=subprocess.PIPE, cwd=None, **variables):
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    return subprocess.run(
        list(map(str, command)), stdout=stdout, stderr=stderr, text=True, cwd=cwd, env=environment, timeout=200
    )
