"""Runs harness/planted/patch.py on a copy of the kernels that each test may edit."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]


class PatchTest(unittest.TestCase):
    def setUp(self) -> None:
        self.output = Path(tempfile.mkdtemp())
        self.addCleanup(shutil.rmtree, self.output)
        self.source = self.output / "kernels"
        shutil.copytree(ROOT / "kernels/src", self.source)

    def edit(self, file: str, old: str, new: str) -> None:
        path = self.source / file
        self.assertIn(old, path.read_text())
        path.write_text(path.read_text().replace(old, new))

    def patch(self) -> list[str]:
        """Returns the names of the stale faults."""
        script = ROOT / "harness/planted/patch.py"
        subprocess.run([sys.executable, "-B", script, self.source, self.output], check=True)
        listing = (self.output / "planted_faults.inc").read_text()
        return re.findall(r'^\{"([^"]+)".* true\},$', listing, re.MULTILINE)

    def test_every_fault_fits_the_kernels(self) -> None:
        self.assertEqual(self.patch(), [])

    def test_a_context_that_is_gone_is_stale(self) -> None:
        self.edit("quantize/scaling.cuh", "i != slot", "slot != i")
        self.assertEqual(self.patch(), ["oldest-entry-still-counts"])

    def test_a_context_that_occurs_twice_is_stale(self) -> None:
        twins = "// std::ldexp(1.0F, args.margin) if (i != slot)\n#pragma once"
        self.edit("quantize/scaling.cuh", "#pragma once", twins)
        self.assertEqual(self.patch(), ["oldest-entry-still-counts", "margin-negated"])

    def test_lines_keep_their_numbers(self) -> None:
        self.patch()
        original = self.source / "quantize/scaling.cuh"
        first, *lines = (self.output / "src/quantize/scaling.cuh").read_text().splitlines()
        self.assertEqual(first, f'#line 1 "{original}"')
        pairs = zip(original.read_text().splitlines(), lines, strict=True)
        self.assertEqual({"FP8CHECK_PLANT" in new for old, new in pairs if new != old}, {True})

    def test_faults_nest(self) -> None:
        self.patch()
        text = (self.output / "src/quantize/quantize.cc").read_text()
        self.assertIn(
            "return PLANT((Status{}), (zero_async(amax.data, sizeof(float), "
            "PLANT((Stream{}), (PLANT((::fp8check::planted::after_waiting_for(stream)), "
            "(stream)))))));",
            re.sub(r"FP8CHECK_PLANT\(\d+, ", "PLANT(", text),
        )

    def test_only_a_changed_file_is_written_again(self) -> None:
        self.patch()
        copies = [path for path in (self.output / "src").rglob("*") if path.is_file()]
        for path in copies:
            os.utime(path, (0, 0))
        self.edit("quantize/params.h", "#pragma once", "#pragma once\n")
        self.patch()
        self.assertEqual([path.name for path in copies if path.stat().st_mtime > 0], ["params.h"])


if __name__ == "__main__":
    unittest.main()
