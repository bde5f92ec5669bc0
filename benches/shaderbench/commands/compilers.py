"""Run the table of commands in docs/hlsl.md with the real DXC, Slang and glslc.

Each output must be valid for Vulkan, and draw on lavapipe what the compiler's own optimizer makes of the source.
"""

import argparse
import re
from collections.abc import Sequence
from pathlib import Path

from .. import corpus
from ..cache import scratch
from ..corpus import tools
from ..gpu import diff
from ..hlsl import dxc, large
from ..process import REPOSITORY, BenchError, output
from . import selection

HLSL = """
Texture2D day, night;
SamplerState soft;
cbuffer Frame { float dusk; };
struct Map { Texture2D image; SamplerState filter; };
float4 read(Map map, float2 uv) { return map.image.Sample(map.filter, uv); }
float4 main(float2 uv : TEXCOORD0) : SV_Target {
    Map first = {day, soft}, second = {night, soft};
    return lerp(read(first, uv), read(second, uv.yx), saturate(dusk * 1.0));
}
"""
GLSL = """#version 450
layout(binding = 0) uniform sampler2D day;
layout(location = 0) in vec2 uv;
layout(location = 0) out vec4 colour;
vec4 read(vec2 at) { return texture(day, at); }
void main() { colour = read(uv) * pow(uv.x + 1.0, 2.0); }
"""
SOURCES = {"in.hlsl": HLSL, "in.slang": HLSL, "in.frag": GLSL}
# What turns a compiler's own optimizer back on.
OPTIMIZING = {"-fcgl": "-O3", "-Vd": "-O3", "-O0": "-O"}


def _run(words: Sequence[str], folder: Path, tool: Path) -> None:
    program, *arguments = words
    source = next((word for word in arguments if word in SOURCES), "")
    flags = [word for word in arguments if word != source]
    if program == "dxc":
        (folder / flags[-1]).write_bytes(dxc.compile_(folder / source, flags[:-2]))
    elif program == "slangc":
        large.slangc(folder / source, *("-O2" if flag == "-O" else flag for flag in flags))
    else:
        output(tool if program == "eggshade" else tools.glslc(), *arguments, cwd=folder)


def _faults(compile_: Sequence[str], optimize: Sequence[str], tool: Path) -> list[str]:
    with scratch() as folder:
        for name, text in SOURCES.items():
            (folder / name).write_text(text)
        own = [OPTIMIZING.get(word, word) for word in compile_[:-1]]
        for words in (compile_, optimize, [*own, "own.spv"]):
            _run(words, folder, tool)
        output(corpus.khronos() / "spirv-val", "--target-env", "vulkan1.3", folder / "out.spv")
        verdicts = diff.judge_all([(folder / "own.spv", folder / "out.spv")], diff.Settings())
        return [str(verdict) for verdict in verdicts if verdict["verdict"] != "same"]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    selection.add_tool(parser)
    parser.add_argument("--refresh", action="store_true", help="only compile tests/hlsl/*.hlsl again")
    options = parser.parse_args()
    if options.refresh:
        for source in sorted((REPOSITORY / "tests/hlsl").glob("*.hlsl")):
            arguments = ["-spirv", "-fcgl", "-Vd", *dxc.own_arguments(source)]
            source.with_suffix(".spv").write_bytes(dxc.compile_(source, arguments))
        return 0
    page = (REPOSITORY / "docs/hlsl.md").read_text(encoding="utf-8")
    rows = re.findall(r"^\| (.+?) \| `(.+?)`<br>`(.+?)` \|$", page, re.MULTILINE)
    if not rows:
        raise BenchError("docs/hlsl.md has no table of commands")
    failed = False
    for title, compile_, optimize in rows:
        faults = _faults(compile_.split(), optimize.split(), selection.tool(options))
        print(f"{title}: {'; '.join(faults) or 'valid, and the same on lavapipe'}")
        failed |= bool(faults)
    return int(failed)
