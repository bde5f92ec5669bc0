import math
import tempfile
import unittest
from dataclasses import asdict
from pathlib import Path
from xml.etree import ElementTree

from shaderbench.commands.report import PAGE
from shaderbench.process import BenchError
from shaderbench.report import chart, page, results
from shaderbench.report.plan import CONFIGURATIONS
from shaderbench.report.results import Entry, Results

from .test_measures import comparison, counts


def example() -> Results:
    measured = Results()
    for configuration, after in (("default", 90), ("spirv-opt", 105)):
        found = comparison("radv", counts(100, after))
        measured.put(configuration, "radv", Entry("one", "", found.instructions, 1, [], asdict(found)))
    measured.put("strict", "size", Entry("two", "--sample 4", 0.75, 4, ["s/0.spv: `bad`\nname"], {}))
    return measured


class Report(unittest.TestCase):
    def test_the_page_shows_figures_and_what_limits_them(self) -> None:
        lines = page.render(example()).splitlines()
        self.assertIn("| `radv` | AMD RDNA2 (Navi 21), ACO | 0.900 | 1.050 |", lines)
        self.assertIn("| **Mean** | `radv`, `intel-gen12`, `adreno-630`, `nvc0` | **–** | **–** |", lines)
        self.assertIn("- Faults in strict `size`: 1, such as `s/0.spv: 'bad' name`.", lines)
        self.assertIn("- Measured with `--sample 4`: strict `size`.", lines)
        self.assertIn("| eggshade | two, for strict `size` |", lines)

    def test_only_the_text_between_the_markers_is_replaced(self) -> None:
        once = page.splice(f"intro\n{page.BEGIN}\nstale\n{page.END}\nmethod\n", example())
        self.assertEqual(once, f"intro\n{page.BEGIN}\n\n{page.render(example())}\n\n{page.END}\nmethod\n")
        self.assertEqual(page.splice(once, example()), once)
        self.assertRaises(BenchError, page.splice, "no markers", example())
        self.assertIn("0.900 | 1.050", page.splice(PAGE.read_text(encoding="utf-8"), example()))

    def test_bars_are_to_scale_on_either_side_of_zero(self) -> None:
        boxes = {box.get("fill"): box.attrib for box in ElementTree.fromstring(chart.render(example()))}
        gain, loss = (boxes[CONFIGURATIONS[name].colour] for name in ("default", "spirv-opt"))
        self.assertAlmostEqual(float(gain["width"]), 2 * float(loss["width"]), delta=0.2)
        self.assertAlmostEqual(float(loss["x"]) + float(loss["width"]), float(gain["x"]), delta=0.2)

    def test_results_survive_their_file(self) -> None:
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "results.json"
            results.save(example(), path)
            self.assertNotIn("NaN", path.read_text())
            loaded = results.load(path)
        self.assertTrue(math.isnan(loaded.comparisons("default")["radv"].cycles))
        self.assertEqual(page.render(loaded), page.render(example()))
