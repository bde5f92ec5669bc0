"""Runs a module on Mesa's software driver."""

from ..spirv.reflect import Module
from .pipeline import Pipeline
from .worker import Worker, WorkerError, vulkan_worker


def start() -> Worker:
    """One thread and a fixed vector width make races and subgroup operations repeatable."""
    return vulkan_worker("lvp", None, {"LP_NUM_THREADS": "0", "LP_NATIVE_VECTOR_WIDTH": "256"}, "--robust")


def execute(
    worker: Worker, pipeline: Pipeline, module: Module, inputs: list[bytes], seconds: float, partial: bool = False
) -> list[bytes]:
    """The memory image after each round. With `partial`, a hang or crash only loses the rounds from there on."""
    files = [worker.directory / f"memory-{round}" for round in range(len(inputs))]
    results = [file.with_suffix(".out") for file in files]
    for file, result, contents in zip(files, results, inputs, strict=True):
        file.write_bytes(contents)
        result.unlink(missing_ok=True)
    runs = "".join(f' run "{file}" {round}' for round, file in enumerate(files))
    try:
        worker.ask(pipeline.request(module, worker.directory) + runs, seconds)
    except WorkerError:
        results = [result for result in results if result.exists() and result.stat().st_size == len(inputs[0])]
        if not (partial and results):
            raise
    return [result.read_bytes() for result in results]
