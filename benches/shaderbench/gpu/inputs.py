"""Seeded inputs for a shader, typed by its interface."""

import random
import struct
from collections.abc import Sequence
from typing import NamedTuple

from ..spirv.binary import Instruction, encode
from ..spirv.grammar import Op
from ..spirv.reflect import FLOATS, Module
from .pipeline import Pipeline

PACKERS = {code: struct.Struct("<" + code) for code in "bBhHiIqQefd"}


class Mix(NamedTuple):
    """What one round's inputs are drawn from."""

    parameters: Sequence[int]  # integers in uniform buffers and push constants: sizes, flags, offsets
    data: Sequence[int]  # all other integers
    floats: tuple[float, float]


# Rounds cycle through these. The later ones are more likely to make a loop run very long.
INPUT_MIXES = (
    Mix(range(1, 9), range(1, 9), (0.05, 1.0)),
    Mix(range(4), range(4), (-2.0, 2.0)),
    Mix((0, 1, 1, 2), range(16), (0.0, 0.25)),
    Mix((16,), range(8), (-1.0, 1.0)),
    Mix((1, 2, 4, 8, 16, 32, 64), (0, 1, 1, 2, 4, 8, 16, 32, 64), (0.1, 8.0)),
    Mix((0, 0, 1, 1, 5, 32, 255), (0, 0, 1, 1, 5, 32, 255), (-20.0, 20.0)),
    Mix((32, 64, 128, 256), range(256), (0.0, 2.0)),
    Mix((2, 8, 32, 256), range(0x3D000000, 0x40000000), (-1.0, 1.0)),  # busy bit patterns that are tame as floats
)


def generate(pipeline: Pipeline, seed: int, round: int) -> bytes:
    """The initial memory image. It depends on the regions' names and types, not on the code."""
    memory = bytearray(max(pipeline.size, 256))
    mix = INPUT_MIXES[round % len(INPUT_MIXES)]
    low, high = mix.floats
    for region in pipeline.regions:
        integers = mix.parameters if region.parameters else mix.data
        generator = random.Random(f"{seed} {round} {region.name}")
        for offset, code in region.scalars:
            at = region.offset + offset
            if region.normalized:
                memory[at : at + PACKERS[code].size] = generator.randbytes(PACKERS[code].size)
                continue
            unit = generator.random()
            if code in FLOATS:
                PACKERS[code].pack_into(memory, at, low + (high - low) * unit)
            else:
                size = PACKERS[code].size
                memory[at : at + size] = integers[int(unit * len(integers))].to_bytes(8, "little")[:size]
    return bytes(memory)


def nudge(pipeline: Pipeline, inputs: list[bytes], seed: int) -> tuple[Module, list[bytes]]:
    """The module and inputs with every 32-bit float moved by up to two units in the last place.

    Whole-number constants are left alone: they are exact, and often are loop bounds.
    """
    generator, module, word = random.Random(seed), pipeline.module, PACKERS["I"]

    def move(bits: int) -> int:
        value = PACKERS["f"].unpack(word.pack(bits))[0]
        return bits + generator.choice((-2, -1, 1, 2)) if 1e-30 < abs(value) < 1e30 and not value.is_integer() else bits

    code = [
        Instruction(op, (*args[:2], move(args[2])))
        if op == Op.Constant and module.types[args[0]] == (Op.TypeFloat, (32,))
        else Instruction(op, args)
        for op, args in module.instructions
    ]
    floats = [region.offset + offset for region in pipeline.regions for offset, kind in region.scalars if kind == "f"]
    images = [bytearray(image) for image in inputs]
    for image in images:
        for at in floats:
            word.pack_into(image, at, move(word.unpack_from(image, at)[0]))
    return Module(encode(module.version, module.bound, code)), [bytes(image) for image in images]
