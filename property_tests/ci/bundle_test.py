"""Bundles a small checkout with ci/bundle.sh, deletes the checkout, and runs the bundle's tests."""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

TESTS = r"""
add_test(Built [[ROOT/build/bin/tests]])
set_tests_properties(Built PROPERTIES LABELS gpu WORKING_DIRECTORY [[ROOT/build/deep/folder]]
  RESOURCE_GROUPS [[gpus:4,disks:1;gpus:2]] SKIP_RETURN_CODE 77 RUN_SERIAL ON)
add_test(Script [[ROOT/expect.sh]] [[a "b" ${c} \d]] [[ROOT/expect.sh]])
set_tests_properties(Script PROPERTIES LABELS sanitizer PASS_REGULAR_EXPRESSION [[^as\.given]])
add_test(Python [[ROOT/build-venv/bin/python]] --version)
add_test(Outside sh -c true)
set_tests_properties(Python Outside PROPERTIES LABELS gpu)
add_test(Cpu [[ROOT/build/bin/tests]])
set_tests_properties(Cpu PROPERTIES LABELS cpu)
"""
EXPECT = r"""#!/bin/sh
[ "$1" = 'a "b" ${c} \d' ] && [ -f "$2" ] && echo as.given
"""


def run(*command: str | Path, **environment: str) -> str:
    # Under a Git hook, GIT_DIR would name the real repository.
    inherited = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")}
    done = subprocess.run(command, env=inherited | environment, capture_output=True, text=True)
    if done.returncode != 0:
        raise AssertionError(f"{command} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def make_built_checkout(root: Path) -> None:
    shutil.copytree(ROOT / "ci", root / "ci")
    shutil.copy(ROOT / ".gitignore", root)
    (root / "expect.sh").write_text(EXPECT)
    (root / "expect.sh").chmod(0o755)
    for folder in ("build/bin", "build-venv/bin"):
        (root / folder).mkdir(parents=True)
    for program in ("fp8check", "tests", "plugin.so", "unused"):
        shutil.copy("/bin/true", root / "build/bin" / program)
    (root / "build-venv/bin/python").symlink_to(sys.executable)
    (root / "build/CTestTestfile.cmake").write_text(TESTS.replace("ROOT", str(root)))
    run("git", "init", root)
    author = ("-c", "user.name=test", "-c", "user.email=test@example.com")
    run("git", "-C", root, *author, "commit", "--allow-empty", "--no-gpg-sign", "--message=Start")


class BundleTest(unittest.TestCase):
    def setUp(self) -> None:
        scratch = Path(tempfile.mkdtemp()).resolve()
        self.addCleanup(shutil.rmtree, scratch)
        checkout = scratch / "a checkout"
        make_built_checkout(checkout)
        self.listed_before = self.ctest(checkout, "--show-only=json-v1")
        self.output = run(checkout / "ci/bundle.sh", "--no-build", scratch / "bundle")
        shutil.rmtree(checkout)
        self.bundle = (scratch / "bundle").rename(scratch / "moved")

    @staticmethod
    def ctest(root: Path, *options: str) -> str:
        return run("ctest", "--test-dir", root / "build", *options, FP8CHECK_ROOT=str(root))

    def test_its_tests_pass_without_the_checkout(self) -> None:
        self.assertIn("0 tests failed out of 2", self.ctest(self.bundle))

    def test_it_names_the_tests_whose_programs_stay_behind(self) -> None:
        self.assertIn("Left out: Python\nLeft out: Outside\n", self.output)

    def test_it_holds_only_the_programs_that_are_needed(self) -> None:
        programs = {path.name for path in (self.bundle / "build/bin").iterdir()}
        self.assertEqual(programs, {"fp8check", "tests", "plugin.so"})

    def test_properties_are_kept(self) -> None:
        after = self.ctest(self.bundle, "--show-only=json-v1").replace("/moved/", "/a checkout/")
        self.assertEqual(
            json.loads(after)["tests"][0]["properties"],
            json.loads(self.listed_before)["tests"][0]["properties"],
        )


if __name__ == "__main__":
    unittest.main()
