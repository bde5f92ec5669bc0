"""Is the output valid, repeatable and equal in behaviour, and is bad input refused cleanly?"""

import random
import struct
import subprocess
from collections import Counter
from functools import partial
from pathlib import Path

from ..corpus import Shader
from ..gpu import diff
from ..process import REPOSITORY, run
from ..spirv import promises
from ..traps.runner import Runner, find_traps
from .bench import Bench, Result

# One line for each module that run-diff wrongly calls different: its name, a tab, and the cause.
KNOWN_DIFFERENCES = REPOSITORY / "benches/known-differences.tsv"
DAMAGES_PER_MODULE = 5
DAMAGE_SECONDS, DAMAGE_BYTES = 10, 2**31


def valid(bench: Bench) -> Result:
    """Every output is valid, keeps its interface and repeats byte for byte. Figure: the share left unchanged."""
    shaders = bench.pick()
    first, report = bench.optimize(shaders, "valid", jobs=max(2, bench.jobs))
    second, _ = bench.optimize(shaders, "valid-again", jobs=1)

    def fault(shader: Shader) -> str | None:
        done = run(bench.khronos / "spirv-val", "--target-env", shader.valid_for, first / shader.name)
        if done.returncode:
            return f"{shader.name}: {' '.join(done.stderr.split())[:200]}"
        binary = (first / shader.name).read_bytes()
        if binary != (second / shader.name).read_bytes():
            return f"{shader.name}: differs between two runs"
        if broken := promises.broken(shader.path.read_bytes(), binary):
            return f"{shader.name}: {', '.join(broken)}"
        return None

    faults = [found for found in bench.in_threads(fault, shaders) if found]
    if len(report) != len(shaders):
        faults.append(f"the report has {len(report)} lines for {len(shaders)} modules")
    unchanged = Counter(str(line.get("reason"))[:100] for line in report if line["status"] != "optimized")
    for reason, count in unchanged.most_common(10):
        print(f"{count:5} unchanged: {reason}")
    return Result(
        f"share unchanged of {len(shaders)} modules",
        unchanged.total() / len(shaders),
        len(shaders),
        faults,
        {"unchanged": unchanged.total()},
    )


def known_differences() -> set[str]:
    lines = KNOWN_DIFFERENCES.read_text().splitlines() if KNOWN_DIFFERENCES.exists() else []
    return {name for name, _, cause in (line.partition("\t") for line in lines) if cause.strip()}


def same(bench: Bench) -> Result:
    """Input and output run alike on lavapipe. Figure: the share that differs; each is a fault unless explained."""
    shaders = bench.pick(lambda shader: shader.runnable)
    folder, _ = bench.optimize(shaders, "same")
    pairs = [(shader.path, folder / shader.name) for shader in shaders]
    shards = [pairs[job :: bench.jobs] for job in range(min(bench.jobs, len(pairs)))]
    judge = partial(diff.remembered, settings=diff.Settings())
    verdicts = [verdict for shard in bench.in_processes(judge, shards) for verdict in shard]
    explained, faults = known_differences(), []
    for verdict in verdicts:
        name = str(Path(verdict["b"]).relative_to(folder))
        if verdict.get("module") == "b":
            faults.append(f"{name}: {verdict['reason']}")
        elif verdict["verdict"] == "different" and name not in explained:
            faults.append(
                f"{name}: {verdict['mismatches']} of {verdict['written']} values differ: {verdict['first_mismatch']}"
            )
    counts = Counter(verdict["verdict"] for verdict in verdicts)
    print(dict(counts))
    return Result(
        f"share different of {len(shaders)} modules",
        counts["different"] / len(shaders),
        len(shaders),
        faults,
        dict(counts),
    )


def traps(bench: Bench) -> Result:
    """Small shaders for mistakes that optimizers have shipped. Figure: how many pass."""
    found = find_traps(bench.traps)
    runner = Runner(bench.command, bench.khronos, bench.scratch)
    faults = [fault for fault in bench.in_threads(runner.fault, found) if fault]
    return Result("traps passed", len(found) - len(faults), len(found), faults)


def _damaged(shader: Shader, seed: int) -> bytes:
    """The module cut short (seed 0), or with one word replaced."""
    generator = random.Random(f"{shader.name} {seed}")
    data = bytearray(shader.path.read_bytes())
    at = 4 * generator.randrange(len(data) // 4)
    if seed == 0:
        del data[at + generator.randrange(4) :]
    else:
        bound = struct.unpack_from("<I", data, 12)[0]
        words = [0, 2**32 - 1, generator.getrandbits(32), *generator.choices(range(bound), k=3)]
        struct.pack_into("<I", data, at, generator.choice(words))
    return bytes(data)


def damage(bench: Bench) -> Result:
    """Cut or corrupted modules get a message, or an output, within 10 s and 2 GiB. Figure: how many were tried."""
    shaders = bench.pick(lambda shader: shader.instructions < 600)

    def fault(case: tuple[Shader, int]) -> str | None:
        shader, seed = case
        source = bench.scratch / f"{shader.name.replace('/', '-')}-{seed}.spv"
        target = source.with_suffix(".out.spv")
        source.write_bytes(_damaged(shader, seed))
        try:
            done = run(
                "prlimit", f"--as={DAMAGE_BYTES}", *bench.command(source, target, "-j", 1), timeout=DAMAGE_SECONDS
            )
        except subprocess.TimeoutExpired:
            return f"{source.name}: no answer in {DAMAGE_SECONDS} s"
        if done.returncode not in (0, 1) or "panicked" in done.stderr:
            return f"{source.name}: exit {done.returncode}: {done.stderr.strip()[:160]}"
        if done.returncode == 1 and (target.exists() or not done.stderr.strip()):
            return f"{source.name}: refused, but wrote an output or gave no message"
        return None

    cases = [(shader, seed) for shader in shaders for seed in range(DAMAGES_PER_MODULE)]
    faults = [found for found in bench.in_threads(fault, cases) if found]
    return Result("damaged modules tried", len(cases), len(cases), faults)
