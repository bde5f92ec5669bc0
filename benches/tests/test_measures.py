import tempfile
import unittest
from collections.abc import Iterator
from pathlib import Path

from shaderbench.corpus import Shader
from shaderbench.gpu import memo
from shaderbench.gpu.drivers import Statistics
from shaderbench.measures.machine_code import Comparison, compare
from shaderbench.spirv import promises
from shaderbench.spirv.binary import Instruction, encode
from shaderbench.spirv.grammar import Decoration, Op
from shaderbench.traps.listing import Listing


def comparison(driver: str, *pairs: tuple[Statistics, Statistics]) -> Comparison:
    shaders = [Shader(f"s/{index}.spv", Path(), "s", True, "frag", "vulkan1.3", 20) for index in range(len(pairs))]
    return compare(driver, shaders, [old | {"mesa": "1.0"} for old, _ in pairs], [new for _, new in pairs])


def counts(old: int, new: int) -> tuple[Statistics, Statistics]:
    return {"instructions": old}, {"instructions": new}


class MachineCode(unittest.TestCase):
    def test_the_figure_is_the_geometric_mean_of_ratios(self) -> None:
        found = comparison("radv", counts(800, 100), counts(10, 20))
        self.assertAlmostEqual(found.instructions, 0.5)
        self.assertEqual((found.helped, found.hurt, found.most_hurt), (1, 1, {"s/1.spv": 2.0}))
        self.assertEqual(found.faults(None), [])
        self.assertEqual(found.faults(0.97), ["radv: share hurt by over 3% 0.5000, over 0.03"])

    def test_other_widths_and_refused_originals_are_left_out(self) -> None:
        narrowed = {"instructions": 100, "simd": 16}, {"instructions": 50, "simd": 8}
        found = comparison("intel-gen12", counts(10, 9), narrowed, ({"error": "no"}, {"error": "no"}))
        self.assertAlmostEqual(found.instructions, 0.9)
        self.assertEqual((found.modules, found.narrower, found.refused), (1, 1, []))

    def test_a_refused_output_is_a_fault_unless_rare_and_translated(self) -> None:
        pairs = [({"instructions": 10}, {"error": "crash"}), *[counts(10, 9)] * 99]
        self.assertEqual(comparison("radv", *pairs).faults(None), ["radv s/0.spv: crash"])
        self.assertEqual(comparison("nvc0", *pairs).faults(None), [])
        self.assertEqual(comparison("nvc0", *pairs[:99]).faults(None), ["nvc0 s/0.spv: crash"])


class Memo(unittest.TestCase):
    def test_a_case_is_measured_again_only_if_it_was_not_stored(self) -> None:
        measured = []

        def square(cases: list[int]) -> Iterator[memo.Record]:
            measured.extend(cases)
            return ({"square": case * case} for case in cases)

        with tempfile.TemporaryDirectory() as folder:
            store = Path(folder) / "store.jsonl"
            store.write_text('{"key": "2", "squ\n')
            for cases in ([2, 3, 2], [3, 2, 4]):
                records = memo.recall(
                    store, [(str(case), case) for case in cases], square, lambda record: record["square"] != 9
                )
                self.assertEqual([record["square"] for record in records], [case * case for case in cases])
        self.assertEqual(measured, [2, 3, 3, 4])


class Checks(unittest.TestCase):
    def test_a_lost_binding_and_a_new_capability_break_promises(self) -> None:
        source = encode(0x10300, 2, [Instruction(Op.Decorate, (1, Decoration.Binding, 7))])
        output = encode(0x10300, 2, [Instruction(Op.Capability, (10,))])
        self.assertEqual(promises.broken(source, source), [])
        self.assertEqual(promises.broken(source, output), ["lost Binding 7", "added capability 10"])

    def test_a_trap_tells_guarded_instructions_from_the_rest(self) -> None:
        listing = Listing(
            "%main = OpFunction %void None %type\n%entry = OpLabel\n%sum = OpFAdd %float %a %a\n"
            "OpBranchConditional %test %then %end\n%then = OpLabel\n%value = OpLoad %float %pointer\nOpBranch %end\n"
            "%end = OpLabel\nOpReturn\n"
        )
        self.assertTrue(listing.satisfies("every OpLoad is guarded"))
        self.assertFalse(listing.satisfies("every OpFAdd is guarded"))
        self.assertFalse(listing.satisfies("every OpStore is guarded"))
