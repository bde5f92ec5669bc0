"""Running other programs, and the error that stops a command."""

import json
import os
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

CORES = os.cpu_count() or 1
REPOSITORY = Path(__file__).resolve().parents[2]


class BenchError(Exception):
    """A step failed; the message is meant for the user."""


def log(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def run(
    *command: object,
    cwd: Path | None = None,
    timeout: float | None = None,
    environment: Mapping[str, str] | None = None,
) -> subprocess.CompletedProcess[str]:
    """Runs a command to its end, whatever its exit status. `environment` adds to ours."""
    try:
        return subprocess.run(
            [str(word) for word in command],
            cwd=cwd,
            timeout=timeout,
            env={**os.environ, **(environment or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            errors="replace",
        )
    except FileNotFoundError:
        raise BenchError(f"{command[0]} is needed and is not installed") from None


def output(*command: object, cwd: Path | None = None) -> str:
    """The standard output of a command that must succeed."""
    done = run(*command, cwd=cwd)
    if done.returncode:
        raise BenchError(f"{Path(str(command[0])).name} exited with {done.returncode}\n{done.stdout}{done.stderr}")
    return done.stdout


def json_lines(text: str) -> list[dict[str, Any]]:
    return [json.loads(line) for line in text.splitlines() if line.strip()]
