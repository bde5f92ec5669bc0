"""What the corpus records about a module."""

from dataclasses import dataclass

from ..cache import digest
from .binary import decode, string
from .grammar import Op

NAMING_OPS = {Op.SourceContinued, Op.Source, Op.SourceExtension, Op.Name, Op.MemberName, Op.String, Op.ModuleProcessed}
UNCOUNTED_OPS = {Op.Line, Op.NoLine, Op.FunctionParameter, Op.Label}
STAGES = {
    0: "vert",
    1: "tesc",
    2: "tese",
    3: "geom",
    4: "frag",
    5: "comp",
    5267: "task",
    5268: "mesh",
    5364: "task",
    5365: "mesh",
    5313: "rgen",
    5314: "rint",
    5315: "rahit",
    5316: "rchit",
    5317: "rmiss",
    5318: "rcall",
}


@dataclass(frozen=True)
class Summary:
    stage: str | None  # Of the first entry point.
    version: str
    instructions: int  # In function bodies, less labels, parameters and debug information.
    fingerprint: str  # Equal for modules that differ in names only.


def summarize(binary: bytes) -> Summary:
    stages, meaning, non_semantic = [], [], set()
    count, in_function = 0, False
    for opcode, operands in decode(binary)[2]:
        if opcode not in NAMING_OPS:
            meaning.append((opcode, operands))
        if opcode == Op.EntryPoint:
            stages.append(STAGES.get(operands[0]))
        elif opcode == Op.ExtInstImport:
            if string(operands[1:]).startswith(b"NonSemantic."):
                non_semantic.add(operands[0])
        elif opcode in (Op.Function, Op.FunctionEnd):
            in_function = opcode == Op.Function
        elif in_function and opcode not in UNCOUNTED_OPS:
            count += not (opcode == Op.ExtInst and operands[2] in non_semantic)
    return Summary(stages[0] if stages else None, f"{binary[6]}.{binary[5]}", count, digest(repr(meaning)))
