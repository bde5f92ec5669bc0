"""Keeps the corpus in the cache equal to the one that the manifest pins."""

import shutil
import time
import tomllib
from collections.abc import Sequence
from pathlib import Path

from ..cache import CACHE, digest, locked, scratch
from ..process import BenchError, log
from . import packages, suite
from .index import COLUMNS
from .packages import Table

MANIFEST = Path(__file__).with_name("manifest.toml")
FOLDER = CACHE / "corpus"


def _index_digest(name: str) -> str | None:
    index = FOLDER / name / "index.tsv"
    return digest(index.read_bytes()) if index.is_file() else None


def _build_suite(name: str, manifest: Table) -> None:
    start, table = time.monotonic(), manifest["suite"][name]
    with scratch() as work:
        (work / name).mkdir()
        count = suite.write(name, table, lambda key: packages.fetch(manifest["package"][key]), work / name)
        shutil.rmtree(FOLDER / name, ignore_errors=True)
        (work / name).rename(FOLDER / name)
    log(f"{name}: {count} modules in {time.monotonic() - start:.0f} s")
    if _index_digest(name) != table.get("index_sha256"):
        raise BenchError(
            f"{name} came out with {count} modules and index_sha256 {_index_digest(name)}, but the manifest pins "
            f"{table.get('modules')} and {table.get('index_sha256')}: see {FOLDER / name / 'skipped.tsv'}"
        )


def _write_index(names: Sequence[str]) -> None:
    rows = [path.read_text() for name in names if (path := FOLDER / name / "index.tsv").exists()]
    text, index = "\t".join(COLUMNS) + "\n" + "".join(rows), FOLDER / "index.tsv"
    if not index.exists() or index.read_text() != text:
        index.with_suffix(".new").write_text(text)
        index.with_suffix(".new").replace(index)


def build(wanted: Sequence[str] = (), again: bool = False) -> Path:
    """The corpus's folder, after building those of the wanted suites (all, if none is named) that it lacks."""
    manifest = tomllib.loads(MANIFEST.read_text(encoding="utf-8"))
    suites = manifest["suite"]
    if unknown := [name for name in wanted if name not in suites]:
        raise BenchError(f"no suite {', '.join(unknown)}; there are: {', '.join(suites)}")
    with locked("corpus"):
        FOLDER.mkdir(exist_ok=True)
        for name in wanted or suites:
            if again or _index_digest(name) != suites[name].get("index_sha256", ""):
                _build_suite(name, manifest)
        _write_index(list(suites))
    return FOLDER
