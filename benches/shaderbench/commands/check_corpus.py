"""Measure `eggshade check` on the corpus.

outputs   checks each module against its optimized form; exits with 1 if any differs
proofs    tries to prove each benchmark module equal to its strict output, and counts those proved within 20 s
mutants   turns one live addition of each benchmark module into a subtraction, and counts how often check notices;
          one that is missed gets a second opinion, from a strict check with another seed
"""

import argparse
import os
import random
import re
import statistics
import subprocess
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path

from .. import cache, corpus
from ..process import run
from ..spirv import binary
from . import selection

VERDICTS = {"no difference": "same", "different": "different", "could not decide": "undecided", "proved": "proved"}
STAGES = {"comp": "(compute)", "vert": "(vert, frag)", "frag": "(vert, frag)"}
SUBTRACTIONS = {128: 130, 129: 131}  # OpIAdd to OpISub, OpFAdd to OpFSub.
# Additions to try in one module before concluding that none is live.
MAX_CANDIDATES = 20
# A proof that takes more CPU time does not count.
PROOF_SECONDS = 20


@dataclass(frozen=True)
class Result:
    shader: corpus.Shader
    verdict: str
    message: str
    seconds: float  # Of CPU time.
    is_hidden: bool = False  # A mutant that was missed, and that the second opinion tells apart.

    @property
    def coverage(self) -> float | None:
        found = re.search(r"\((\d+) of (\d+)\)", self.message)
        return int(found[1]) / max(int(found[2]), 1) if found and self.verdict == "same" else None


@dataclass(frozen=True)
class Bench:
    tool: Path
    float_mode: str
    seed: int
    proves: bool

    def check(self, shader: corpus.Shader, other: Path, remark: str = "") -> Result:
        command = [self.tool, "check", shader.path, other, "--float", self.float_mode, "--seed", self.seed]
        command += ["--prove"] * self.proves
        with subprocess.Popen(list(map(str, command)), stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as child:
            assert child.stdout
            lines = child.stdout.read().decode(errors="replace").splitlines()
            message = "\n".join(line for line in lines if not line.startswith("note: "))
            usage = os.wait4(child.pid, 0)[2]
        verdict = next((name for start, name in VERDICTS.items() if message.startswith(start)), "error")
        seconds = usage.ru_utime + usage.ru_stime
        if verdict == "proved" and seconds > PROOF_SECONDS:
            return Result(shader, "undecided", f"proved only after {seconds:.0f} s", seconds)
        return Result(shader, verdict, remark + message, seconds)

    def output(self, shader: corpus.Shader) -> list[Result]:
        with cache.scratch() as folder:
            optimized = folder / "out.spv"
            done = run(self.tool, "opt", shader.path, "-o", optimized, "--float", self.float_mode)
            if "left unchanged" in done.stderr:
                return [Result(shader, "declined", done.stderr.strip(), 0)]
            if done.returncode:
                return [Result(shader, "error", done.stderr.strip(), 0)]
            return [self.check(shader, optimized)]

    def skeleton(self, path: Path) -> str:
        """What exact optimization leaves. An addition is live if changing it changes this."""
        return run(self.tool, "opt", path, "-o", "-", "--emit", "ir", "--float", "strict").stdout

    def mutant(self, shader: corpus.Shader) -> list[Result]:
        version, bound, instructions = binary.decode(shader.path.read_bytes())
        additions = [index for index, instruction in enumerate(instructions) if instruction.op in SUBTRACTIONS]
        random.Random(f"{self.seed} {shader.name}").shuffle(additions)
        with cache.scratch() as folder:
            mutant = folder / "mutant.spv"
            # Encoded like the mutants, so that the headers agree.
            mutant.write_bytes(binary.encode(version, bound, instructions))
            original = self.skeleton(mutant)
            for index in additions[:MAX_CANDIDATES]:
                op, operands = instructions[index]
                changed = [*instructions[:index], binary.Instruction(SUBTRACTIONS[op], operands)]
                mutant.write_bytes(binary.encode(version, bound, changed + instructions[index + 1 :]))
                if self.skeleton(mutant) != original:
                    result = self.check(shader, mutant, f"%{operands[1]}: ")
                    if result.verdict == "different":
                        return [result]
                    opinion = replace(self, float_mode="strict", seed=self.seed + 1).check(shader, mutant)
                    return [replace(result, is_hidden=opinion.verdict == "different")]
        return []


def summary(name: str, results: Sequence[Result], wanted: str) -> str:
    counts = {verdict: sum(result.verdict == verdict for result in results) for verdict in VERDICTS.values()}
    seconds = sorted(result.seconds for result in results)
    shares = [share for result in results if (share := result.coverage) is not None]
    line = f"{name:12} {len(results):4} modules, {counts[wanted] / len(results):6.1%} {wanted}  "
    line += "".join(f"{count:4} {verdict}" for verdict, count in counts.items() if verdict != wanted and count)
    if wanted == "different" and (live := counts[wanted] + sum(result.is_hidden for result in results)):
        line += f"   {counts[wanted] / live:.1%} of the {live} known to change a result"
    line += f"   median {statistics.median(seconds):.2f} s, 90th percentile {seconds[len(seconds) * 9 // 10]:.2f} s"
    return line + (f"   {statistics.mean(shares):.1%} of blocks" if shares and wanted == "same" else "")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("measure", choices=("outputs", "proofs", "mutants"))
    parser.add_argument("--float", choices=("default", "strict"), default="default", help="for opt and for check")
    parser.add_argument("--seed", type=int, default=0, help="of the inputs, and of the choice of additions")
    parser.add_argument("--stage", action="append", help="only this one, such as frag; may be repeated")
    selection.add_options(parser)
    options = parser.parse_args()
    mutates, proves = options.measure == "mutants", options.measure == "proofs"
    bench = Bench(selection.tool(options), "strict" if proves else options.float, options.seed, proves)
    shaders = [shader for shader in selection.shaders(options) if shader.benchmark or options.measure == "outputs"]
    shaders = [shader for shader in shaders if not options.stage or shader.stage in options.stage]
    measure, wanted = (bench.mutant, "different") if mutates else (bench.output, "proved" if proves else "same")
    groups: dict[str, list[Result]] = defaultdict(list)
    failed = False
    with ThreadPoolExecutor(options.jobs) as pool:
        for result in (result for some in pool.map(measure, corpus.pick(shaders, options.sample)) for result in some):
            shader = result.shader
            if result.verdict != wanted:
                print(f"{shader.name}: {result.message.splitlines()[0] if result.message else 'crashed'}", flush=True)
            failed |= result.verdict == "error" or (result.verdict == "different" and not mutates)
            groups[shader.suite].append(result)
            if shader.benchmark:
                groups["(benchmark)"].append(result)
                groups[STAGES.get(shader.stage, "(other)")].append(result)
    for name in sorted(groups, reverse=True):
        print(summary(name, groups[name], wanted))
    return int(failed)
