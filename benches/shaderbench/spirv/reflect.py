"""A module's interface: what a pipeline around it must provide."""

import struct
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple

from .binary import Instruction, Unsupported, decode, string
from .grammar import Decoration, Op, Storage

FLOATS = "efd"  # The `struct` codes of floats.
STAGES = {0: "vertex", 4: "fragment", 5: "compute"}
DEPTH_COMPARING_OPS = {89, 90, 93, 94, 97}
OPTIONAL_CAPABILITIES = {
    9: "Float16",
    10: "Float64",
    11: "Int64",
    12: "Int64Atomics",
    22: "Int16",
    39: "Int8",
    4433: "StorageBuffer16BitAccess",
    4448: "StorageBuffer8BitAccess",
    4472: "RayQueryKHR",
    5284: "FragmentBarycentricKHR",
    5302: "RuntimeDescriptorArray",
    5347: "PhysicalStorageBufferAddresses",
    6022: "CooperativeMatrixKHR",
}

Decorations = dict[int, int]  # decoration -> its first operand


class Scalar(NamedTuple):
    """A number in memory. `code` is its format character in the `struct` module."""

    offset: int
    code: str


class Slot(NamedTuple):
    """A scalar or vector at one location of a stage's interface."""

    location: int
    component: int
    code: str
    lanes: int


@dataclass(frozen=True)
class Variable:
    id: int
    type: int  # the pointee
    storage: int


class Module:
    """The interface of a module's first entry point."""

    def __init__(self, binary: bytes) -> None:
        self.binary = binary
        self.version, self.bound, self.instructions = decode(binary)
        self.types: dict[int, Instruction] = {}  # operands exclude the result id
        self.constants: dict[int, int] = {}
        self.decorations: dict[int | tuple[int, int], Decorations] = defaultdict(dict)  # by id or (struct, member)
        self.capabilities: set[str] = set()
        self.stored_to: set[int] = set()  # variables
        self.depth_compared: set[int] = set()  # image and sampler variables
        self.mentioned: set[int] = set()  # every operand word of the code, so a superset of the ids used
        self._variables: list[Variable] = []
        self._scan_declarations()
        self._scan_code()

    def _scan_declarations(self) -> None:
        entry_points = []
        for op, args in self.instructions:
            if op == Op.Function:
                break
            if op == Op.Capability and args[0] in OPTIONAL_CAPABILITIES:
                self.capabilities.add(OPTIONAL_CAPABILITIES[args[0]])
            elif op == Op.EntryPoint:
                entry_points.append(args)
            elif op == Op.Decorate:
                self.decorations[args[0]][args[1]] = args[2] if args[2:] else 0
            elif op == Op.MemberDecorate:
                self.decorations[args[0], args[1]][args[2]] = args[3] if args[3:] else 0
            elif Op.TypeVoid <= op <= Op.TypeFunction or op == Op.TypeAccelerationStructure:
                self.types[args[0]] = Instruction(op, args[1:])
            elif op in (Op.Constant, Op.SpecConstant):
                self.constants[args[1]] = args[2]
            elif op == Op.Variable:
                self._variables.append(Variable(args[1], self.types[args[0]].operands[1], args[2]))
        if not entry_points or entry_points[0][0] not in STAGES:
            raise Unsupported("stage is not vertex, fragment or compute")
        model, self.entry_id, *rest = entry_points[0]
        name = string(rest)
        self.stage, self.entry_name = STAGES[model], name.decode()
        self._interface = set(rest[len(name) // 4 + 1 :])

    def _scan_code(self) -> None:
        origins: dict[int, set[int]] = {variable.id: {variable.id} for variable in self._variables}
        in_code = False
        for op, args in self.instructions:
            in_code = in_code or op == Op.Function
            if not in_code:
                continue
            self.mentioned.update(args)
            if op in (Op.Load, Op.AccessChain, Op.InBoundsAccessChain, Op.CopyObject) and args[2] in origins:
                origins[args[1]] = origins[args[2]]
            elif op == Op.SampledImage:
                origins[args[1]] = origins.get(args[2], set()) | origins.get(args[3], set())
            elif op == Op.Store:
                self.stored_to.update(origins.get(args[0], ()))
            elif op in DEPTH_COMPARING_OPS:
                self.depth_compared.update(origins.get(args[2], ()))

    def variables(self, *storage: int) -> list[Variable]:
        return [
            v
            for v in self._variables
            if v.storage in storage and (v.storage not in (Storage.Input, Storage.Output) or v.id in self._interface)
        ]

    def scalar_code(self, type_id: int) -> str:
        op, args = self.types[type_id]
        if op == Op.TypeFloat and args[0] in (16, 32, 64):
            return {16: "e", 32: "f", 64: "d"}[args[0]]
        if op == Op.TypeInt:
            code = {8: "b", 16: "h", 32: "i", 64: "q"}[args[0]]
            return code if args[1] else code.upper()
        if op == Op.TypePointer:
            return "Q"
        raise Unsupported(f"type with opcode {op} in the interface")

    def array_length(self, type_id: int, unsized: int = 1) -> int:
        """`unsized` stands in for run-time lengths and for lengths computed from specialization constants."""
        op, args = self.types[type_id]
        return self.constants.get(args[1], unsized) if op == Op.TypeArray else unsized

    def scalars(
        self, type_id: int, array_bytes: int, base: int = 0, member: Decorations | None = None
    ) -> Iterator[Scalar]:
        """Every number in an explicitly laid out type; a run-time array is given about `array_bytes`."""
        op, args = self.types[type_id]
        if op == Op.TypeStruct:
            for index, field in enumerate(args):
                notes = self.decorations[type_id, index]
                yield from self.scalars(field, array_bytes, base + notes[Decoration.Offset], notes)
        elif op in (Op.TypeArray, Op.TypeRuntimeArray):
            stride = self.decorations[type_id][Decoration.ArrayStride]
            element = list(self.scalars(args[0], array_bytes, base, member))
            for index in range(self.array_length(type_id, max(array_bytes // stride, 16))):
                yield from (Scalar(offset + index * stride, code) for offset, code in element)
        elif op == Op.TypeMatrix:
            assert member is not None
            component, rows = self.types[args[0]].operands
            code = self.scalar_code(component)
            major, minor = (rows, args[1]) if Decoration.RowMajor in member else (args[1], rows)
            for i in range(major):
                start = base + i * member[Decoration.MatrixStride]
                yield from (Scalar(start + j * struct.calcsize(code), code) for j in range(minor))
        elif op == Op.TypeVector:
            code = self.scalar_code(args[0])
            yield from (Scalar(base + i * struct.calcsize(code), code) for i in range(args[1]))
        else:
            yield Scalar(base, self.scalar_code(type_id))

    def type_slots(self, type_id: int, location: int, component: int = 0) -> list[Slot]:
        """The locations that a value of this type occupies from `location` on."""
        op, args = self.types[type_id]
        if op == Op.TypeStruct:
            parts = [(field, self.decorations[type_id, index]) for index, field in enumerate(args)]
        elif op in (Op.TypeArray, Op.TypeMatrix):
            parts = [(args[0], {})] * (args[1] if op == Op.TypeMatrix else self.array_length(type_id))
        else:
            element, count = args if op == Op.TypeVector else (type_id, 1)
            return [Slot(location, component, self.scalar_code(element), count)]
        slots: list[Slot] = []
        for part, notes in parts:
            if Decoration.BuiltIn not in notes:
                slots += self.type_slots(
                    part, notes.get(Decoration.Location, location), notes.get(Decoration.Component, component)
                )
                last = slots[-1]
                location = last.location + (2 if struct.calcsize(last.code) * last.lanes > 16 else 1)
        return slots

    def variable_slots(self, variable: Variable) -> list[Slot]:
        notes = self.decorations[variable.id]
        if Decoration.BuiltIn in notes or notes.get(Decoration.Index):
            return []
        return self.type_slots(variable.type, notes.get(Decoration.Location, 0), notes.get(Decoration.Component, 0))

    def slots(self, storage: int) -> list[Slot]:
        """The user-defined inputs or outputs."""
        return sorted({slot for variable in self.variables(storage) for slot in self.variable_slots(variable)})
