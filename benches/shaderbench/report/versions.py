"""What the figures were measured with."""

import platform
import re
from pathlib import Path

from .. import corpus
from ..cache import digest
from ..process import CORES, output


def of_tool(tool: Path) -> str:
    """Tells builds apart, even those with one version number."""
    return f"{output(tool, '--version').strip()}, binary {digest(tool.read_bytes())[:8]}"


def of_peer() -> str:
    """As in "SPIRV-Tools v2026.4". spirv-val is of the same release, and unlike spirv-opt prints it to stdout."""
    return " ".join(output(corpus.khronos() / "spirv-val", "--version").split()[:2])


def of_machine() -> dict[str, str]:
    processor = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.M)
    return {
        "spirv-opt, spirv-val": of_peer(),
        "glslang": output(corpus.khronos() / "glslang", "--version").splitlines()[0].rpartition(":")[2].strip(),
        "Rust": output("rustc", "--version").split()[1],
        "Machine": f"{processor[1] if processor else platform.machine()}, {CORES} cores",
        "System": platform.freedesktop_os_release()["PRETTY_NAME"],
    }
