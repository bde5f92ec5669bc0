"""The kinds of generated shader on which `score scale` measures growth."""

from collections.abc import Callable
from typing import NamedTuple

SHADER = """#version 450
layout(binding = 0) restrict buffer F {{ float f[]; }};
layout(binding = 1) restrict buffer U {{ uint u[]; }};
layout(binding = 2) restrict buffer M {{ mat4 m[]; }};
{functions}
void main() {{ float x = f[0], y = f[1]; uint n = u[0];
{statements}
f[0] = x + y; u[0] = n; }}
"""


class Shape(NamedTuple):
    name: str
    source: Callable[[int], str]  # GLSL with so many statements or functions.
    size: int = 4000  # The larger size. The smaller is a tenth of it.
    gpu: str | None = None  # Write this target's linear IR, and not SPIR-V.
    compiler_flags: tuple[str, ...] = ()


def _statements(statement: Callable[[int], str], first: str = "", last: str = "") -> Callable[[int], str]:
    functions = "float g(float a, float b) { if (a < b) return a * b; return a - b; }"
    return lambda count: SHADER.format(
        functions=functions, statements="\n".join([first, *map(statement, range(count)), last])
    )


def _chain(body: str) -> Callable[[int], str]:
    """Functions of `x` with this body, in which NEXT is the next function and # is a number."""

    def link(index: int) -> str:
        return f"float g{index + 1}(float x) {{ {body.replace('NEXT', f'g{index}').replace('#', str(index % 61))} }}"

    return lambda count: SHADER.format(
        functions="\n".join(["float g0(float x) { return x; }", *map(link, range(count))]),
        statements=f"x = g{count}(x);",
    )


LINK = "return NEXT(x * f[#] + 1.0) + x;"

SHAPES = [
    Shape("floats", _statements(lambda i: f"x = x * f[{i % 61}] + y * {i}.5; y = min(y + x, f[{i % 53}]) - x * 0.25;")),
    Shape("one sum", _statements(lambda i: f"x += f[{i}] * f[{i + 1}];")),
    Shape("integers", _statements(lambda i: f"n = (n * {2 * i + 3}u + u[{i % 59}]) ^ (n >> {i % 31 + 1});")),
    Shape(
        "branches",
        _statements(lambda i: f"if (x > f[{i % 61}]) {{ x = x * 0.5 + y; u[{i % 59}] = n; }} else {{ y += x; n++; }}"),
    ),
    Shape("loops", _statements(lambda i: f"for (uint k = 0; k < u[{i % 59}]; k++) x = x * y + f[k + {i}];")),
    Shape("calls", _statements(lambda i: f"x = g(x, f[{i % 61}]);")),
    Shape("call chain", _chain(LINK), 8000),
    Shape("call chain, debug build", _chain(LINK), compiler_flags=("-gV",)),
    Shape("call chain, locals", _chain("float a[2] = {x, f[#]}; return NEXT(a[0] * a[1]) + a[1];")),
    Shape("call chain, branches", _chain("if (x > f[#]) u[#]++; return NEXT(x * 0.5) + x;")),
    Shape("call chain, returns", _chain("if (x > f[#]) return x; return NEXT(x * 0.5) + x;"), 10000),
    Shape("call chain, listing", _chain(LINK), gpu="rdna2"),
    Shape(
        "matrices, listing", _statements(lambda i: f"p *= m[{i + 1}];", "mat4 p = m[0];", "m[0] = p;"), 2000, "rdna2"
    ),
    Shape("returns, listing", _statements(lambda i: f"if (x > f[{i % 61}]) return; x += y; u[{i}] = n;"), gpu="rdna2"),
]
