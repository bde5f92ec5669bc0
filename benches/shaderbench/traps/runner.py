"""Compiles a trap, optimizes it, and holds the output to what the trap's header says."""

import re
import subprocess
from collections import defaultdict
from collections.abc import Callable, Sequence
from pathlib import Path

from ..cache import CACHE, digest, scratch
from ..process import BenchError, output, run
from .listing import Listing, TrapError

SUFFIXES = {".comp", ".frag", ".vert", ".spvasm"}
STEP_SECONDS = 300  # Only to stop a hang. The tests run a debug build with --verify, often on a busy machine.
KEYS = {"in", "out", "keeps", "check", "spec", "env", "flags"}
DRIVER_ENVIRONMENT = {"MESA_SHADER_CACHE_DISABLE": "true", "NODEVICE_SELECT": "1"}


def find_traps(folder: Path) -> list[Path]:
    if traps := sorted(path for path in folder.rglob("*") if path.suffix in SUFFIXES):
        return traps
    raise BenchError(f"{folder}: there are no traps")


def _dispatcher() -> Path:
    """The program that runs one workgroup on the system's lavapipe."""
    source = Path(__file__).with_name("dispatch.c")
    program = CACHE / f"trap-dispatch-{digest(source.read_bytes())[:12]}"
    if not program.exists():
        with scratch() as work:
            try:
                output("cc", "-O1", source, "-o", work / "dispatch", "-lvulkan")
            except BenchError as error:
                raise BenchError(f"{error}\ninstall gcc, libvulkan-dev and mesa-vulkan-drivers") from None
            (work / "dispatch").replace(program)
    return program


def _step(name: str, *command: object) -> str:
    try:
        done = run(*command, timeout=STEP_SECONDS, environment=DRIVER_ENVIRONMENT)
    except subprocess.TimeoutExpired:
        raise TrapError(f"{name}: not done after {STEP_SECONDS} s") from None
    if done.returncode:
        raise TrapError(f"{name}: exit {done.returncode}: {' '.join((done.stderr + done.stdout).split())[:300]}")
    return done.stdout


class Header:
    """A trap's `key: value` comments."""

    def __init__(self, trap: Path) -> None:
        self.lines: dict[str, list[str]] = defaultdict(list)
        for key, value in re.findall(r"^(?://|;) ([a-z]+): (.*?)\s*$", trap.read_text(), re.M):
            self.lines[key].append(value)

    def words(self, key: str) -> list[str]:
        return " ".join(self.lines[key]).split()


class Runner:
    def __init__(self, optimizer: Callable[[Path, Path], Sequence[object]], khronos: Path, work: Path) -> None:
        """`optimizer` gives the command that reads its first argument and writes its second."""
        self._optimizer, self._khronos, self._work = optimizer, khronos, work
        self._dispatcher = _dispatcher()

    def fault(self, trap: Path) -> str | None:
        try:
            self._run(trap)
        except TrapError as error:
            return f"{trap.name}: {error}"
        return None

    def _run(self, trap: Path) -> None:
        header = Header(trap)
        if unknown := header.lines.keys() - KEYS:
            raise TrapError(f"broken trap: unknown key `{min(unknown)}:`")
        if not header.lines["keeps"] and not (header.words("in") and header.words("out")):
            raise TrapError("broken trap: needs `in:` and `out:`, or `keeps:`")
        environment = ["--target-env", (header.words("env") or ["vulkan1.1"])[0]]
        before, after = self._work / f"{trap.name}.in.spv", self._work / f"{trap.name}.out.spv"
        compiler: list[object] = (
            [self._khronos / "spirv-as"] if trap.suffix == ".spvasm" else [self._khronos / "glslang", "-V"]
        )
        _step("broken trap: compile", *compiler, *environment, *header.words("flags"), trap, "-o", before)
        _step("broken trap: spirv-val", self._khronos / "spirv-val", *environment, before)
        _step("command", *self._optimizer(before, after))
        if not after.is_file():
            raise TrapError("command: wrote no output")
        _step("invalid output", self._khronos / "spirv-val", *environment, after)
        if header.words("out"):
            self._execute(header, after)
        for check in header.lines["check"]:
            if not self._holds(check, before, after):
                raise TrapError(f"does not hold: {check}")

    def _execute(self, header: Header, module: Path) -> None:
        printed = _step("execute", self._dispatcher, module, *header.words("spec"), *header.words("in"))
        actual, expected = ([int(word, 16) for word in words] for words in (printed.split(), header.words("out")))
        if len(actual) != len(expected):
            raise TrapError("broken trap: `in:` and `out:` differ in length")
        pairs = enumerate(zip(actual, expected, strict=True))
        if wrong := [f"[{index}] = {got:08x}, want {want:08x}" for index, (got, want) in pairs if got != want]:
            raise TrapError("wrong values: " + ", ".join(wrong))

    def _holds(self, check: str, before: Path, after: Path) -> bool:
        if growth := re.fullmatch(r"growth (\d+)", check):
            return after.stat().st_size <= int(growth[1]) * before.stat().st_size
        disassembly = _step("spirv-dis", self._khronos / "spirv-dis", "--no-header", "--no-indent", after)
        return Listing(disassembly).satisfies(check)
