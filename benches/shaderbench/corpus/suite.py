"""Compiles, validates and indexes one suite of the manifest."""

import re
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from ..cache import scratch
from ..process import CORES, BenchError, output
from ..spirv.summary import summarize
from . import tools
from .compilers import LANGUAGES, Compiler, Module
from .packages import Table
from .recipes import RECIPES, Recipe, Source, sample

# naga and rust-gpu leave layout decorations on types that are not in buffers. Vulkan's validator
# rejects that, yet such modules are what those compilers' users ship, so they stay, as plain SPIR-V.
TOLERATED = "VUID-StandaloneSpirv-None-10684"
MIN_INSTRUCTIONS = 12  # Smaller modules are pass-throughs that leave nothing to measure.


@dataclass(frozen=True)
class Job:
    source: Source
    origin: str
    compiler: Compiler
    validator: Path

    def _validate(self, file: Path) -> str:
        """The target environment for which spirv-val accepts the module."""
        try:
            output(self.validator, "--target-env", "vulkan1.3", file)
            return "vulkan1.3"
        except BenchError as error:
            if TOLERATED not in str(error):
                raise
        output(self.validator, "--target-env", "spv1.6", file)
        return "spv1.6"

    def run(self) -> list[tuple[Module, str] | str]:
        """Each valid module with its target environment, or why there is none."""
        results: list[tuple[Module, str] | str] = []
        with scratch() as work:
            try:
                modules = list(self.compiler(self.source, work))
            except BenchError as error:
                return [_reason(error)]
            for module in modules:
                (work / "check").write_bytes(module.binary)
                try:
                    results.append((module, self._validate(work / "check")))
                except BenchError as error:
                    results.append(f"spirv-val: {_reason(error)}")
        return results


def _reason(error: BenchError) -> str:
    lines = str(error).splitlines()
    return next((line for line in lines if "error" in line.lower()), lines[0]).strip()[:300]


def _sources(root: Path, part: Table, recipe: Recipe) -> Iterator[Source]:
    """A recipe's sources, filtered, wrapped and multiplied as the part says."""
    found = (
        source
        for source in recipe(root, part)
        if re.search(part.get("include", ""), source.origin) and not re.search(part.get("exclude", "$^"), source.origin)
    )
    for source in sample(found, part.get("limit")):
        text = source.text
        for pattern, replacement in part.get("replace", []):
            text = re.sub(pattern, replacement, text, flags=re.M)
        text = part.get("header", "") + text + part.get("footer", "")
        for variant, defines in part.get("variants", {"": ""}).items():
            name = "-".join(filter(None, (part.get("prefix"), source.name, variant)))
            yield replace(
                source,
                name=re.sub(r"[^\w-]", "_", name),
                text=text,
                defines=(*source.defines, *part.get("defines", "").split(), *defines.split()),
            )


def _jobs(suite: Table, package: Callable[[str], Path]) -> Iterator[Job]:
    validator = tools.khronos() / "spirv-val"
    for own in suite.get("part", [{}]):
        part = {**suite, **own}  # A part inherits its suite's keys.
        compiler = LANGUAGES[part.get("language", "glsl")](part, package)
        root = Path(part.get("root", ""))
        for source in _sources(package(part["package"]) / root, part, RECIPES[part.get("recipe", "files")]):
            yield Job(source, f"{part['package']}:{root / source.origin}", compiler, validator)


def write(name: str, suite: Table, package: Callable[[str], Path], out: Path) -> int:
    """Write a suite's modules, index.tsv and skipped.tsv into `out`; return the number of modules."""
    role = suite.get("role", "benchmark")
    jobs = sorted(_jobs(suite, package), key=lambda job: (len(job.source.name), job.source.name, job.origin))
    rows: dict[str, str] = {}
    seen: dict[str, str] = {}
    skipped: list[str] = []

    def keep(module: Module, valid_for: str, origin: str) -> str | None:
        summary = summarize(module.binary)
        stem = f"{module.name}.{summary.stage}"
        if summary.stage is None:
            return "no shader entry point"
        if role == "benchmark" and summary.instructions < MIN_INSTRUCTIONS:
            return "trivial"
        if summary.fingerprint in seen:
            return f"same as {seen[summary.fingerprint]}"
        if stem in rows:
            return f"the name {stem} is taken"
        seen[summary.fingerprint] = stem
        (out / f"{stem}.spv").write_bytes(module.binary)
        if module.source:
            (out / f"{stem}.{module.source_suffix}").write_text(module.source, encoding="utf-8")
        rows[stem] = "\t".join(
            (
                f"{name}/{stem}.spv",
                name,
                role,
                summary.stage,
                summary.version,
                valid_for,
                str(summary.instructions),
                origin,
            )
        )
        return None

    with ThreadPoolExecutor(CORES) as pool:
        for job, results in zip(jobs, pool.map(Job.run, jobs), strict=True):
            for result in results:
                if reason := result if isinstance(result, str) else keep(*result, job.origin):
                    skipped.append(f"{job.source.name}\t{job.origin}\t{reason}\n")
    (out / "index.tsv").write_text("".join(f"{rows[stem]}\n" for stem in sorted(rows)))
    (out / "skipped.tsv").write_text("".join(sorted(skipped)), encoding="utf-8")
    return len(rows)
