"""Just enough structure over a disassembly to answer a trap's `check:` lines."""

import re
from collections import defaultdict
from typing import NamedTuple


class TrapError(Exception):
    """A trap did not pass."""


class Line(NamedTuple):
    """One instruction. An id that it lacks is the empty string."""

    result: str
    op: str
    operands: list[str]
    text: str
    block: str
    function: str


class Listing:
    def __init__(self, disassembly: str) -> None:
        self._lines: list[Line] = []
        self._successors: dict[str, list[str]] = defaultdict(list)
        self._entry: dict[str, str] = {}
        block = function = ""
        for result, text in re.findall(r"^(?:(%\S+) = )?(Op.*)$", disassembly, re.M):
            op, *operands = text.split()
            if op == "OpFunction":
                function, block = result, ""
            elif op == "OpLabel":
                block = result
                self._entry.setdefault(function, block)
            elif op in ("OpBranch", "OpBranchConditional", "OpSwitch"):
                targets = operands if op == "OpBranch" else operands[1:]
                self._successors[block] = [target for target in targets if target.startswith("%")]
            self._lines.append(Line(result, op, operands, text, block, function))

    def satisfies(self, check: str) -> bool:
        if found := re.fullmatch(r"has (.+)", check):
            return bool(self._matching(found[1]))
        if found := re.fullmatch(r"count (\d+) (.+)", check):
            return len(self._matching(found[2])) == int(found[1])
        if found := re.fullmatch(r"every (.+) is (.+)", check):
            lines = self._matching(found[1])
            return bool(lines) and all(self._has_property(line, found[2]) for line in lines)
        raise TrapError(f"broken trap: unknown check `{check}`")

    def _matching(self, pattern: str) -> list[Line]:
        return [line for line in self._lines if re.match(pattern, line.text)]

    def _has_property(self, line: Line, name: str) -> bool:
        match name.split():
            case ["guarded"]:
                return self._guarded(line)
            case ["unguarded"]:
                return self._unguarded(line)
            case ["in-loop"]:
                return self._in_loop(line)
            case ["block-local"]:
                return all(
                    user.block == line.block for user in self._lines if user.block and line.result in user.operands
                )
            case ["decorated", decoration]:
                return self._decorated(line.result, decoration)
            case ["undecorated", decoration]:
                return not self._decorated(line.result, decoration)
            case ["operand-decorated", decoration]:
                return self._decorated(line.operands[1], decoration)
        raise TrapError(f"broken trap: unknown property `{name}`")

    def _decorated(self, target: str, decoration: str) -> bool:
        return any(line.op == "OpDecorate" and line.operands[:2] == [target, decoration] for line in self._lines)

    def _reachable(self, start: str, avoiding: str) -> set[str]:
        seen, waiting = set(), [start]
        while waiting:
            block = waiting.pop()
            if block != avoiding and block not in seen:
                seen.add(block)
                waiting += self._successors[block]
        return seen

    def _callers(self, line: Line) -> list[Line]:
        return [call for call in self._lines if call.op == "OpFunctionCall" and call.operands[1] == line.function]

    def _on_every_path(self, line: Line) -> bool:
        dead_ends = {end.block for end in self._lines if end.op == "OpUnreachable"}
        others = self._reachable(self._entry[line.function], line.block) - dead_ends
        return all(self._successors[block] for block in others)

    def _unguarded(self, line: Line) -> bool:
        return self._on_every_path(line) and all(map(self._unguarded, self._callers(line)))

    def _guarded(self, line: Line) -> bool:
        callers = self._callers(line)
        return not self._on_every_path(line) or (bool(callers) and all(map(self._guarded, callers)))

    def _in_loop(self, line: Line) -> bool:
        loops = (self._reachable(merge.block, merge.operands[0]) for merge in self._lines if merge.op == "OpLoopMerge")
        callers = self._callers(line)
        return any(line.block in loop for loop in loops) or (bool(callers) and all(map(self._in_loop, callers)))
