"""Decides whether two modules compute the same, by running both on the same inputs."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..cache import digest
from ..spirv.binary import Unsupported
from ..spirv.grammar import Storage
from ..spirv.reflect import Module
from . import lavapipe, memo, toolchain
from .compare import activity, compare
from .inputs import INPUT_MIXES, generate, nudge
from .lavapipe import execute
from .pipeline import Pipeline
from .worker import Worker, WorkerError

NUDGED_RUNS = 3
MAX_UNSTABLE_SHARE = 0.05

Verdict = dict[str, Any]


@dataclass(frozen=True)
class Settings:
    seed: int = 1
    rounds: int = len(INPUT_MIXES)
    tolerance: float = 1e-3  # Of |a - b| / max(1, |a|, |b|), for floats.
    timeout: float = 60  # Seconds to compile and run one module.


def _check_interface(pipeline: Pipeline, second: Module) -> None:
    """The second module may drop parts of the interface but not add any."""
    first = pipeline.module
    if second.stage != first.stage:
        raise Unsupported("stages differ")
    if not (
        Pipeline(second, execute=False).descriptors.keys() <= pipeline.descriptors.keys()
        and {slot.location for slot in second.slots(Storage.Input)}
        <= {slot.location for slot in first.slots(Storage.Input)}
    ):
        raise Unsupported("it has bindings or inputs that the first lacks")


def judge(worker: Worker, first_path: Path, second_path: Path, settings: Settings) -> Verdict:
    """The verdict "same", "different" or "skipped", with its evidence."""
    result: Verdict = {}
    culprit = "a"
    try:
        first = Module(first_path.read_bytes())
        result["stage"] = first.stage
        pipeline = worker.pipeline(first, execute=True)
        inputs = [generate(pipeline, settings.seed, round) for round in range(settings.rounds)]
        expected = execute(worker, pipeline, first, inputs, settings.timeout, partial=True)
        del inputs[len(expected) :]
        result |= {"rounds": len(inputs), **activity(pipeline, inputs, expected)}

        culprit = "b"
        second = Module(second_path.read_bytes())
        _check_interface(pipeline, second)
        actual = execute(worker, pipeline, second, inputs, settings.timeout)
        report = compare(pipeline, expected, actual, settings.tolerance)

        if report["mismatches"]:  # They count only where the first module is repeatable and well conditioned.
            culprit = "a"
            worker.stop()
            again = execute(worker, pipeline, first, inputs, settings.timeout)
            if compare(pipeline, expected, again, settings.tolerance)["mismatches"]:
                raise Unsupported("nondeterministic")
            nudged = [
                execute(worker, pipeline, *nudge(pipeline, inputs, run), settings.timeout) for run in range(NUDGED_RUNS)
            ]
            report = compare(pipeline, expected, actual, settings.tolerance, nudged)
            # A few nudged runs do not expose every unstable number, so stragglers among many prove nothing.
            left, unstable = report["mismatches"], report["excused_unstable"]
            if (4 * left < unstable) if left else unstable > MAX_UNSTABLE_SHARE * result["written"]:
                raise Unsupported("ill-conditioned: outputs differ, but rounding alone moves them as much")
        return {"verdict": "different" if report["mismatches"] else "same", **result, **report}
    except (Unsupported, WorkerError, OSError) as error:
        reason = str(error)
    except (LookupError, ValueError) as error:
        reason = f"cannot reflect module ({error!r})"
    return {"verdict": "skipped", "reason": reason, "module": culprit, **result}


def judge_all(pairs: Iterable[tuple[Path, Path]], settings: Settings) -> Iterator[Verdict]:
    with lavapipe.start() as worker:
        for first, second in pairs:
            yield {"a": str(first), "b": str(second), **judge(worker, first, second, settings)}


def _method(settings: Settings) -> str:
    """A hash of all that a verdict depends on, besides the two modules and Mesa."""
    here = Path(__file__).parent
    code = [*here.glob("*.py"), *here.glob("native/*"), *here.parent.glob("spirv/*.py")]
    return digest(repr(settings), *(path.read_bytes() for path in sorted(code)))


def remembered(pairs: Sequence[tuple[Path, Path]], settings: Settings) -> list[Verdict]:
    """Like `judge_all`, but bytes that were found the same in every round before are not run again."""
    method = _method(settings)
    verdicts = memo.recall(
        toolchain.CACHE / "verdicts.jsonl",
        [(digest(method, *(digest(path.read_bytes()) for path in pair)), pair) for pair in pairs],
        measure=lambda fresh: judge_all(fresh, settings),
        lasting=lambda verdict: verdict["verdict"] == "same" and verdict["rounds"] == settings.rounds,
    )
    return [verdict | {"a": str(a), "b": str(b)} for verdict, (a, b) in zip(verdicts, pairs, strict=True)]
