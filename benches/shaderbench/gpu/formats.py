"""Vulkan's formats for attributes, colour targets and images."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    vulkan: int
    texel: str  # one `struct` code per channel
    normalized: bool = False


def vector_format(code: str, count: int) -> Format:
    """The plain format holding `count` numbers of one type."""
    first, step = {
        "H": (74, 7),
        "h": (75, 7),
        "e": (76, 7),
        "I": (98, 3),
        "i": (99, 3),
        "f": (100, 3),
        "Q": (110, 3),
        "q": (111, 3),
        "d": (112, 3),
    }[code]
    return Format(first + step * (count - 1), code * count)


DEPTH = Format(126, "f")
# By SPIR-V image format.
# fmt: off
IMAGE_FORMATS = {
    **{number: vector_format(texel[0], len(texel)) for number, texel in {
        1: "ffff", 2: "eeee", 3: "f", 6: "ff", 7: "ee", 9: "e", 21: "iiii", 22: "hhhh", 24: "i", 25: "ii", 26: "hh",
        28: "h", 30: "IIII", 31: "HHHH", 33: "I", 35: "II", 36: "HH", 38: "H", 40: "Q", 41: "q"}.items()},
    **{number: Format(vulkan, texel, normalized=True) for number, vulkan, texel in [
        (4, 37, "BBBB"), (5, 38, "bbbb"), (10, 91, "HHHH"), (12, 77, "HH"), (13, 16, "BB"), (14, 70, "H"), (15, 9, "B"),
        (16, 92, "hhhh"), (17, 78, "hh"), (18, 17, "bb"), (19, 71, "h"), (20, 10, "b")]},
    **{number: Format(vulkan, texel) for number, vulkan, texel in [
        (23, 42, "bbbb"), (27, 21, "bb"), (29, 14, "b"), (32, 41, "BBBB"), (37, 20, "BB"), (39, 13, "B"),
        (8, 122, "I"), (11, 64, "I"), (34, 68, "I")]},  # The last three are packed, and compared as integers.
}
# fmt: on
