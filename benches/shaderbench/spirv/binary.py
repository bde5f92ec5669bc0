"""Between a module's bytes and its instructions."""

import struct
from collections.abc import Iterable, Sequence
from typing import NamedTuple

MAGIC = 0x07230203


class Unsupported(Exception):
    """The module needs something that these tools, or the chosen driver, cannot provide."""


class Instruction(NamedTuple):
    op: int
    operands: tuple[int, ...]


def encode(version: int, bound: int, instructions: Iterable[Instruction]) -> bytes:
    words = [MAGIC, version, 0, bound, 0]
    for op, operands in instructions:
        words += [(len(operands) + 1) << 16 | op, *operands]
    return struct.pack(f"<{len(words)}I", *words)


def decode(binary: bytes) -> tuple[int, int, list[Instruction]]:
    """The inverse of `encode`."""
    if len(binary) < 20 or len(binary) % 4 or int.from_bytes(binary[:4], "little") != MAGIC:
        raise Unsupported("not a SPIR-V module")
    words = struct.unpack(f"<{len(binary) // 4}I", binary)
    instructions, at = [], 5
    while at < len(words):
        end = at + (words[at] >> 16)
        if not at < end <= len(words):
            raise Unsupported("truncated SPIR-V module")
        instructions.append(Instruction(words[at] & 0xFFFF, words[at + 1 : end]))
        at = end
    return words[1], words[3], instructions


def string(words: Sequence[int]) -> bytes:
    """The literal string at the start of `words`."""
    return struct.pack(f"<{len(words)}I", *words).partition(b"\0")[0]
