"""A shader optimizer for SPIR-V and WGSL.

Options are the command's flags, with `_` for `-`: `optimize(data, float="strict", strip_debug=True)`. A list repeats
its flag, and `level=1` is `-O1`. The GIL is released while eggshade works, so threads run in parallel.
"""

from __future__ import annotations

import json
import os
import warnings
from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from . import _native
from ._native import Error, Evaluator

__all__ = [
    "Check",
    "Error",
    "Evaluator",
    "Optimizer",
    "OptimizerWarning",
    "Result",
    "Rule",
    "RuleVerdict",
    "check",
    "optimize",
    "rules",
    "targets",
]
__version__ = _native.VERSION

_Shader = bytes | bytearray | memoryview | str


class OptimizerWarning(UserWarning):
    """What the command would warn of, such as a shader that comes back unchanged."""


class Result(NamedTuple):
    """What became of one shader."""

    output: bytes
    report: dict[str, Any]  # The object of `--report`.
    evaluator: Evaluator | None  # With `hoist_uniforms`, if anything was hoisted.


class Check(NamedTuple):
    """Whether two shaders agree. It is true if they do."""

    verdict: Literal["proved", "same", "undecided", "different"]
    message: str  # With any counterexample.

    def __bool__(self) -> bool:
        return self.verdict in ("proved", "same")


class RuleVerdict(NamedTuple):
    """What testing or proving a rule found."""

    failed: bool  # Whether it is wrong, or never applies.
    message: str  # Such as "proved", "undecided", or "refuted" and a counterexample.


def _text(value: object) -> str:
    if isinstance(value, Mapping):
        return " ".join(_text(pair) for pair in value.items())
    if isinstance(value, tuple):
        return ":".join(map(_text, value))
    return str(value).lower() if isinstance(value, bool) else str(value)


def _flags(options: Mapping[str, object]) -> list[str]:
    flags = []
    for name, given in options.items():
        flag = "-O" if name in ("level", "O") else "--" + name.replace("_", "-")
        # The tuple of `hoist_uniforms` is one value: a set and a binding.
        for value in given if isinstance(given, list | tuple) and name != "hoist_uniforms" else [given]:
            if value is not None and value is not False:
                flags.append(flag if value is True else f"{flag}={_text(value)}")
    return flags


def _bytes(shader: _Shader) -> bytes:
    return shader.encode() if isinstance(shader, str) else memoryview(shader).tobytes()


class Optimizer:
    """The options of `eggshade opt`, ready for any number of shaders. Threads may share one."""

    def __init__(self, **options: object) -> None:
        self._opt = _native.Opt(_flags(options))
        for warning in self._opt.warnings():
            warnings.warn(warning, OptimizerWarning, stacklevel=2)

    def run(self, data: _Shader) -> Result:
        """Optimizes a shader in SPIR-V, WGSL or the text IR."""
        output, report, warning, evaluator = self._opt.run(_bytes(data))
        if warning:
            warnings.warn(warning, OptimizerWarning, stacklevel=2)
        return Result(output, json.loads(report), evaluator)


def optimize(data: _Shader, **options: object) -> bytes:
    """What `eggshade opt` would write for a shader: SPIR-V, unless `emit` names another form."""
    return Optimizer(**{**options, "quiet": True}).run(data).output


def check(first: _Shader, second: _Shader, **options: object) -> Check:
    """Tests or proves that `second` may stand in for `first`, with the options of `eggshade check`."""
    return Check(*_native.check(_flags(options), _bytes(first), _bytes(second)))


class Rule:
    """One rewrite rule, as `rules` gives it."""

    def __init__(self, rule: _native.Rule) -> None:
        self._rule = rule
        self.name, self.file, self.line, self.text = rule.parts()

    def __repr__(self) -> str:
        return self.text

    def test(self, cases: int = 2000) -> RuleVerdict:
        """Runs both sides on about so many random values."""
        return RuleVerdict(*self._rule.test(cases))

    def prove(self) -> RuleVerdict:
        """Asks z3, which must be on the path."""
        return RuleVerdict(*self._rule.prove())


def rules(path: str | os.PathLike[str] | None = None) -> list[Rule]:
    """The rules of a file, or the built-in ones. To optimize with a file's, give its path as the option `rules`."""
    if path is None:
        return [Rule(rule) for rule in _native.built_in_rules()]
    with open(path, "rb") as file:
        return [Rule(rule) for rule in _native.parse_rules(os.fspath(path), file.read())]


def targets() -> dict[str, str]:
    """The names that the option `target` knows, each with its description."""
    return dict(_native.targets())
