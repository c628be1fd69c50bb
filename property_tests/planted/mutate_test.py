"""Runs harness/planted/mutate.py and score.py. The argument is a C++ compiler."""

import json
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
PLANTED = ROOT / "harness/planted"
COMPILER = sys.argv.pop(1) if len(sys.argv) > 1 else "c++"

KERNEL = """
constexpr int kStep = 2 * 2;
inline int kernel(int n) {
  FP8CHECK_TRY(require(n > 0, "n"));
  constexpr int kTwice = kStep + kStep;
  std::array<int, 1 + 1> sums{};
  if (n < kTwice && n != kStep) sums.front() = n - n * n;
  return sums.front();
}
"""
# Prints the kernel's results with no mutant on, and then with each.
MAIN = """
#include <array>
#include <cstdio>
#include <vector>
#include "mutation_switch.h"
#define FP8CHECK_TRY(call)
#include "src/kernel.h"
int main() {
  for (int on = -1; on < MUTANTS; ++on) {
    std::vector<fp8check::mutation::Switch> switches(MUTANTS);
    if (on >= 0) switches[on].is_on = true;
    fp8check::mutation::switches = switches.data();
    std::printf("%d %d %d %d\\n", kernel(3), kernel(4), kernel(5), kernel(8));
  }
}
"""


def run(*command: object) -> subprocess.CompletedProcess[str]:
    return subprocess.run([str(word) for word in command], capture_output=True, text=True)


class MutateTest(unittest.TestCase):
    def setUp(self) -> None:
        directory = tempfile.TemporaryDirectory()
        self.addCleanup(directory.cleanup)
        self.output = Path(directory.name)

    def mutate(self, source: Path, seed: int, count: int) -> list[list[str]]:
        """The name, kind and line of each mutant."""
        script = (sys.executable, "-B", PLANTED / "mutate.py")
        done = run(*script, source, self.output, "--seed", seed, "--count", count)
        self.assertEqual(done.returncode, 0, done.stderr)
        rows = re.findall(r"^\{(.*)\},$", (self.output / "mutants.cc").read_text(), re.MULTILINE)
        return [json.loads(f"[{row}]") for row in rows]

    def test_each_mutant_computes_what_its_edit_would(self) -> None:
        (self.output / "original").mkdir()
        (self.output / "original/kernel.h").write_text(KERNEL)
        mutants = self.mutate(self.output / "original", 1, 100)
        (self.output / "main.cc").write_text(MAIN)
        flags = ("-std=c++20", f"-I{PLANTED}", f"-DMUTANTS={len(mutants)}")
        built = run(COMPILER, *flags, self.output / "main.cc", "-o", self.output / "main")
        self.assertEqual(built.returncode, 0, built.stderr)

        original, *results = run(self.output / "main").stdout.splitlines()
        self.assertEqual(original, "-6 0 -20 0")
        expected = {
            ("n < kTwice && n != kStep", "true"): "-6 -12 -20 -56",
            ("n < kTwice && n != kStep", "false"): "0 0 0 0",
            ("n < kTwice", "true"): "-6 0 -20 -56",
            ("<", "<="): "-6 0 -20 -56",
            ("kTwice", "+1"): "-6 0 -20 -56",
            ("kTwice", "-1"): "-6 0 -20 0",
            ("n != kStep", "true"): "-6 -12 -20 0",
            ("!=", "=="): "0 -12 0 0",
            ("kStep", "+1"): "-6 -12 0 0",
            ("kStep", "-1"): "0 -12 -20 0",
            ("sums.front() = n - n * n;", "deleted"): "0 0 0 0",
            ("-", "+"): "12 0 30 0",
            ("*", "+"): "-3 0 -5 0",
        }
        self.assertEqual(len(results), 10)
        for (name, _, line), result in zip(mutants, results, strict=True):
            marked = line.partition("<|")[2].partition("|>")[0]
            self.assertEqual(result, expected[marked, name.rpartition(":")[2]], name)

    def test_a_seed_fixes_a_sample_of_the_real_kernels(self) -> None:
        first, again, other = (self.mutate(ROOT / "kernels/src", seed, 100) for seed in (1, 1, 2))
        self.assertEqual(first, again)
        self.assertEqual(len({name for name, _, _ in first}), 100)
        self.assertLess(sum(mutant in other for mutant in first), 20)
        kinds = {"operator", "bound", "constant", "condition", "statement"}
        self.assertEqual({kind for _, kind, _ in first}, kinds)

    def score(self, labels: str) -> subprocess.CompletedProcess[str]:
        """Mutants m0 to m2 survive, and 40 others are caught."""
        fates = [{"name": f"m{i}", "line": "", "differs_in": 1, "case": ""} for i in range(43)]
        for fate in fates[3:]:
            fate["caught_by"] = "guard"
        files = [self.output / name for name in ("labels", "own", "foreign")]
        files[0].write_text(labels)
        for file in files[1:]:
            heading = {"foreign": file.name == "foreign", "population": 99, "sample_seed": 1}
            file.write_text(json.dumps({**heading, "mutants": fates}))
        return run(sys.executable, "-B", PLANTED / "score.py", *files)

    def test_only_equivalent_mutants_and_races_leave_the_count(self) -> None:
        done = self.score("m0 equivalent why\nm1 race why\nm2 unoffered why\n")
        self.assertIn("own: 40 of 41 caught", done.stdout)
        self.assertIn("foreign: 40 of 41 caught", done.stdout)
        self.assertEqual(done.returncode, 0)

    def test_a_survivor_without_a_label_is_missed(self) -> None:
        done = self.score("")
        self.assertIn("own: 40 of 43 caught", done.stdout)
        self.assertEqual(done.returncode, 1)

    def test_a_caught_mutant_cannot_be_equivalent(self) -> None:
        done = self.score("".join(f"m{i} equivalent why\n" for i in range(4)))
        self.assertIn("WRONG LABEL: m3", done.stdout)
        self.assertEqual(done.returncode, 1)


if __name__ == "__main__":
    unittest.main()
