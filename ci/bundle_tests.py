"""Adds the tests that CTest lists on standard input, as JSON, to a bundle from ci/bundle.sh.

CTest's own files hold this machine's paths, so the tests are listed afresh under $FP8CHECK_ROOT.
"""

import argparse
import json
import os
import re
import subprocess
import sys
from pathlib import Path
from typing import Any

Test = dict[str, Any]


def travels(test: Test, root: Path, bundle: Path) -> bool:
    """Whether its program is one that was built, or one of the files that the bundle has."""
    program = Path(test.get("command", [""])[0])
    if not program.is_relative_to(root):
        return False
    return program.is_relative_to(root / "build") or (bundle / program.relative_to(root)).exists()


def as_text(value: Any) -> str:
    """A property's value, as CMake spells it."""
    if isinstance(value, list):
        return ";".join(map(as_text, value))
    if isinstance(value, dict):  # A resource group.
        return ",".join(f"{need['.type']}:{need['slots']}" for need in value["requirements"])
    return str(value)


def quoted(text: str, root: Path) -> str:
    parts = (re.sub(r'[\\"$]', r"\\\g<0>", part) for part in text.split(str(root)))
    return '"' + "$ENV{FP8CHECK_ROOT}".join(parts) + '"'


def as_cmake(test: Test, root: Path) -> str:
    name = quoted(test["name"], root)
    command = " ".join(quoted(word, root) for word in test["command"])
    properties = " ".join(
        f"{entry['name']} {quoted(as_text(entry['value']), root)}" for entry in test["properties"]
    )
    return f"add_test({name} {command})\nset_tests_properties({name} PROPERTIES {properties})\n"


def make_working_directories(tests: list[Test], root: Path, bundle: Path) -> None:
    for entry in (entry for test in tests for entry in test["properties"]):
        if entry["name"] == "WORKING_DIRECTORY" and Path(entry["value"]).is_relative_to(root):
            (bundle / Path(entry["value"]).relative_to(root)).mkdir(parents=True, exist_ok=True)


def copy_programs(tests: list[Test], root: Path, bundle: Path) -> None:
    """Those that the tests name, the one that the job runs, and the libraries that they load."""
    build = root / "build"
    named = {Path(word) for test in tests for word in test["command"]}
    for file in named | {build / "bin/fp8check", *build.glob("bin/*.so"), *build.glob("lib/*/*")}:
        if file.is_relative_to(build) and file.is_file() and os.access(file, os.X_OK):
            copy = bundle / file.relative_to(root)
            subprocess.run(["install", "-D", "--strip", file, copy], check=True)


def add_tests(listed: list[Test], root: Path, bundle: Path) -> None:
    tests = []
    for test in listed:
        if travels(test, root, bundle):
            tests.append(test)
        else:
            print(f"Left out: {test['name']}")
    (bundle / "build/CTestTestfile.cmake").write_text("".join(as_cmake(t, root) for t in tests))
    make_working_directories(tests, root, bundle)
    copy_programs(tests, root, bundle)
    print(f"{len(tests)} GPU tests are listed")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("root", type=Path, help="the checkout, as an absolute path")
    parser.add_argument("bundle", type=Path, help="a folder that has the checkout's files already")
    arguments = parser.parse_args()
    add_tests(json.load(sys.stdin)["tests"], arguments.root, arguments.bundle)
