"""A driver in a child process, restarted whenever a module crashes or hangs it."""

from __future__ import annotations

import json
import select
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any

from ..process import BenchError
from ..spirv.binary import Unsupported
from ..spirv.reflect import Module
from . import toolchain
from .pipeline import Pipeline

STARTUP_SECONDS = 60


class WorkerError(Exception):
    """The driver refused a request, crashed on it or ran out of time."""


class Worker:
    """Sends one line, reads one line of JSON. Use as a context manager."""

    def __init__(self, command: list[str], environment: dict[str, str]) -> None:
        self._command = command
        # Not inherited, so that the caller's driver settings cannot change a result.
        self._environment = {"MESA_SHADER_CACHE_DISABLE": "true", "VK_LOADER_LAYERS_DISABLE": "~all~", **environment}
        self._scratch = tempfile.TemporaryDirectory(prefix="shader-bench-")
        self.directory = Path(self._scratch.name)
        self._process: subprocess.Popen[bytes] | None = None
        self._start()

    def __enter__(self) -> Worker:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()
        self._scratch.cleanup()

    def _start(self) -> None:
        with open(self.directory / "log", "ab") as log:
            self._process = subprocess.Popen(
                self._command,
                env=self._environment,
                cwd=self.directory,
                bufsize=0,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=log,
            )
        try:
            self.device = self._reply(STARTUP_SECONDS)
        except WorkerError as error:
            raise BenchError(f"the driver did not start: {error}") from None

    def stop(self) -> None:
        """The next request starts a fresh process."""
        if self._process:
            with self._process:
                self._process.kill()
            self._process = None

    def _reply(self, seconds: float) -> dict[str, Any]:
        assert self._process and self._process.stdout
        if not select.select([self._process.stdout], [], [], seconds)[0]:
            self.stop()
            raise WorkerError("timeout")
        line = self._process.stdout.readline()
        if not line.startswith(b"{"):
            status = self._process.wait() if not line else 0
            self.stop()
            cause = signal.Signals(-status).name if status < 0 else f"exit status {status}"
            log = (self.directory / "log").read_text(errors="replace")
            raise WorkerError(f"driver crashed ({cause}) {' '.join(log.split())[-200:]}".strip())
        reply: dict[str, Any] = json.loads(line, strict=False)
        if "error" in reply:
            self.stop()
            raise WorkerError(reply["error"])
        return reply

    def ask(self, request: str, seconds: float) -> dict[str, Any]:
        if not self._process:
            self._start()
        assert self._process and self._process.stdin
        (self.directory / "log").write_bytes(b"")
        self._process.stdin.write(request.encode() + b"\n")
        return self._reply(seconds)

    def pipeline(self, module: Module, execute: bool) -> Pipeline:
        """The pipeline around `module`, if this device can build it."""
        if missing := module.capabilities.intersection(self.device.get("lacks", "").split()):
            raise Unsupported("device lacks " + ", ".join(sorted(missing)))
        pipeline = Pipeline(module, execute)
        if any(number >= self.device["max_sets"] for number, _ in pipeline.descriptors):
            raise Unsupported("too many descriptor sets")
        return pipeline


def vulkan_worker(icd: str, preload: Path | None, environment: dict[str, str], *arguments: str) -> Worker:
    """A worker on the Vulkan driver that Mesa calls `icd`."""
    program = toolchain.build("vulkan_worker.cpp", toolchain.LIBRARIES / "libvulkan.so.1")
    manifest = toolchain.manifest(icd)
    return Worker(
        [*toolchain.launch_command(program, preload), *arguments], {"VK_DRIVER_FILES": str(manifest), **environment}
    )
