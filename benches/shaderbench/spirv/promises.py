"""What an output must share with its input, whatever a driver or a run would show."""

from .binary import decode, string
from .grammar import Decoration, Op

DONT_UNROLL = 2
INTERFACE = {Decoration.SpecId, Decoration.Location, Decoration.Binding, Decoration.DescriptorSet}


def _features(binary: bytes) -> tuple[set[str], set[str]]:
    """What may not be lost from a module, and what may not be added to it."""
    version, _, instructions = decode(binary)
    interface, liberties = set(), {f"version {version:#x}"}
    for op, operands in instructions:
        if op in (Op.Decorate, Op.MemberDecorate):
            decoration, *values = operands[1 + (op == Op.MemberDecorate) :]
            if decoration in INTERFACE:
                interface.add(f"{Decoration(decoration).name} {values[0]}")
            elif decoration == Decoration.RelaxedPrecision:
                liberties.add("RelaxedPrecision")
        elif op == Op.Capability:
            liberties.add(f"capability {operands[0]}")
        elif op == Op.Extension:
            liberties.add(string(operands).decode())
        elif op == Op.LoopMerge and operands[2] & DONT_UNROLL:
            liberties.add("DontUnroll")
    return interface, liberties


def broken(source: bytes, output: bytes) -> list[str]:
    """The interface that `output` lost and the liberties that it took."""
    (interface, liberties), (kept, taken) = _features(source), _features(output)
    return [f"lost {item}" for item in sorted(interface - kept)] + [
        f"added {item}" for item in sorted(taken - liberties)
    ]
