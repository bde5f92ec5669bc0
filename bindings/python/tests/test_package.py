"""Uses the installed package. The test script makes the files in the current folder with the command."""

import json
import math
import struct
import subprocess
import sys
import tempfile
import threading
import unittest
from pathlib import Path

import eggshade

FOG = Path("fog.spv").read_bytes()
COMMAND = Path(sys.executable).with_name("eggshade")


class Package(unittest.TestCase):
    def test_it_gives_the_bytes_of_the_command(self):
        for source, options, expected in [
            ("fog.spv", {"float": "strict", "target": "rdna2", "strip_debug": False}, "strict.spv"),
            ("fog.spv", {"set_spec_const_default_value": {0: False}, "freeze_spec_const": [0]}, "clear.spv"),
            ("fog.spv", {"hoist_uniforms": (1, 7), "level": 2}, "hoisted.spv"),
            ("raw.spv", {"legalize_hlsl": True}, "legal.spv"),
        ]:
            self.assertEqual(eggshade.optimize(Path(source).read_bytes(), **options), Path(expected).read_bytes())

    def test_wgsl_goes_in_and_out(self):
        source = "@fragment fn main() -> @location(0) f32 { let half = 0.5; return half + half; }"
        self.assertIn(b"1.0f", eggshade.optimize(source, emit="wgsl"))

    def test_the_evaluator_comes_with_the_result(self):
        result = eggshade.Optimizer(hoist_uniforms="1:7").run(bytearray(FOG))
        self.assertEqual(result.report["hoisted"]["binding"], 7)
        self.assertEqual(result.evaluator.spirv(), Path("hoisted.evaluator.spv").read_bytes())
        self.assertIn("fog_evaluate", result.evaluator.c_header("fog"))
        block = result.evaluator.evaluate([struct.pack("f", 0.5)])
        self.assertAlmostEqual(struct.unpack("4f", block)[0], math.tan(0.5) * math.log2(math.e), places=5)

    def test_check_tells_shaders_apart(self):
        self.assertTrue(eggshade.check(FOG, Path("strict.spv").read_bytes(), float="strict", cases=8))
        found = eggshade.check(FOG, Path("clear.spv").read_bytes())
        self.assertEqual((bool(found), found.verdict), (False, "different"))

    def test_bad_input_is_an_error_and_a_declined_module_a_warning(self):
        for data, options, cause in [(FOG[:40], {}, "word"), (b"", {}, "empty"), (FOG, {"flaot": "fast"}, "--flaot")]:
            with self.assertRaisesRegex(eggshade.Error, cause):
                eggshade.optimize(data, **options)
        unknown = FOG + struct.pack("<I", 1 << 16 | 0xFFF0)
        with self.assertWarnsRegex(eggshade.OptimizerWarning, "left unchanged"):
            self.assertEqual(eggshade.optimize(unknown), unknown)

    def test_rules_are_listed_tested_proved_and_used(self):
        self.assertIn("udiv-pow2", [rule.name for rule in eggshade.rules()])
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "my.rules"
            path.write_text("(rule twice (bitrev (bitrev ?x)) => ?x)\n(rule halve (sdiv ?x 2) => (sshr ?x 1))")
            right, wrong = eggshade.rules(path)
            self.assertEqual((right.prove(), wrong.line, wrong.test().failed), ((False, "proved"), 2, True))
            source = "fn @f(%x: u32) -> u32 {\n%y = bitrev %x\n%z = bitrev %y\nreturn %z\n}"
            report = eggshade.Optimizer(rules=[path], no_builtin_rules=True).run(source).report
            self.assertEqual(report["rules"], {"twice": 1})

    def test_targets_are_listed(self):
        self.assertLessEqual({"generic", "rdna2"}, eggshade.targets().keys())

    def test_other_threads_run_meanwhile(self):
        # With this interval, only a call that releases the GIL lets the main thread in before the work is done.
        self.addCleanup(sys.setswitchinterval, sys.getswitchinterval())
        sys.setswitchinterval(1000)
        results = []
        worker = threading.Thread(target=lambda: results.append(eggshade.check(FOG, FOG, cases=2000)))
        worker.start()
        self.assertEqual(results, [])
        worker.join()
        self.assertTrue(results[0])

    def test_the_wheel_has_the_command(self):
        flags = ["--float", "strict", "--target", "rdna2"]
        done = subprocess.run([COMMAND, "opt", "-", "-o", "-", *flags], input=FOG, capture_output=True)
        self.assertEqual((done.returncode, done.stdout), (0, Path("strict.spv").read_bytes()))
        self.assertEqual(subprocess.run([COMMAND, "opt"], capture_output=True).returncode, 2)
        done = subprocess.run([COMMAND, "measure", "fog.spv", "--json"], capture_output=True)
        self.assertGreater(json.loads(done.stdout)["rounds"], 0)
