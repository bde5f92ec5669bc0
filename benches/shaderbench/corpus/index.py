"""The list of a corpus's modules."""

import csv
import random
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ..process import BenchError

COLUMNS = ("file", "suite", "role", "stage", "spirv", "valid_for", "instructions", "origin")


@dataclass(frozen=True)
class Shader:
    name: str  # Relative to the corpus.
    path: Path
    suite: str
    benchmark: bool  # Otherwise a compiler test, which never counts in a performance figure.
    stage: str
    valid_for: str  # The `spirv-val --target-env` that it passes.
    instructions: int

    @property
    def runnable(self) -> bool:
        """Whether the driver tools can build a pipeline for its stage."""
        return self.stage in ("vert", "frag", "comp")


def read_index(corpus: Path) -> list[Shader]:
    if not (corpus / "index.tsv").is_file():
        raise BenchError(f"{corpus}: there is no index.tsv")
    with open(corpus / "index.tsv", newline="") as index:
        return [
            Shader(
                name=row["file"],
                path=corpus / row["file"],
                suite=row["suite"],
                benchmark=row["role"] == "benchmark",
                stage=row["stage"],
                valid_for=row["valid_for"],
                instructions=int(row["instructions"]),
            )
            for row in csv.DictReader(index, delimiter="\t")
        ]


def pick(shaders: Sequence[Shader], count: int | None) -> list[Shader]:
    """At most `count` of the shaders, the same ones each time."""
    if not shaders:
        raise BenchError("no module matches")
    if count and count < len(shaders):
        return sorted(random.Random(1).sample(shaders, count), key=lambda shader: shader.name)
    return list(shaders)
