"""Dawn, Chrome's implementation of WebGPU, as a judge of WGSL."""

from collections.abc import Sequence
from pathlib import Path

from ..corpus import packages
from ..process import json_lines, output

DAWN = {
    "registry": "npm",
    "name": "webgpu",
    "version": "0.6.2",
    "sha256": "77a6be6513b9f7c2e94425620ce603efb38cdc5d0393e1b31a1b0c8479330ffd",
}


def dawn_errors(paths: Sequence[Path]) -> dict[Path, list[str]]:
    """What Dawn has against each file. The list is empty for one that it accepts."""
    printed = output("node", Path(__file__).with_name("dawn.mjs"), packages.fetch(DAWN), *paths)
    verdicts = json_lines("\n".join(line for line in printed.splitlines() if line.startswith('{"file"')))
    return {path: verdict["errors"] for path, verdict in zip(paths, verdicts, strict=True)}
