"""The rules of docs/architecture.md, checked on the text of harness/src."""

import re
import unittest
from collections.abc import Iterator
from pathlib import Path

SOURCES = Path(__file__).resolve().parents[2] / "harness/src"
LAYERS = [
    "base",
    "model",
    "device",
    "judge",
    "engine",
    "ops",
    "adapters",
    "record",
    "report",
    "cli",
]
MAY_NAME_OPERATIONS = ("ops/", "adapters/plugin_v1.", "cli/library/check_v1.")

OPERATIONS = re.findall(r"(\w+)_module\(\)", (SOURCES / "ops/registry.cc").read_text())
ANY_OPERATION = "|".join(OPERATIONS)
#: Its name, a case line, or one of its functions. reference::gemm is a product and no operation.
NAMES_ONE = re.compile(
    rf'"({ANY_OPERATION})("| [\w.]+=)|\b({ANY_OPERATION})_(operation|module|subject|tensors)\b'
)


def breaches(path: str, text: str) -> Iterator[str]:
    layer = path.split("/")[0]
    if layer not in LAYERS:
        yield f"{path} is in no layer"
        return
    is_core = not path.startswith(MAY_NAME_OPERATIONS)
    for number, line in enumerate(text.splitlines(), 1):
        where, code = f"{path}:{number}", line.partition("//")[0]
        if included := re.match(r'#include "((\w+)/.*)"', code):
            header, folder = included.groups()
            if folder in LAYERS[LAYERS.index(layer) + 1 :]:
                yield f"{where} includes {header}, from a later layer"
            elif is_core and folder == "ops" and header.count("/") > 1:
                yield f"{where} reaches into an operation's folder"
        elif is_core and NAMES_ONE.search(code):
            yield f"{where} names an operation"
        if re.search(r"_cast<[^>]*Trial", code):
            yield f"{where} casts a trial"


class Layers(unittest.TestCase):
    def test_the_harness_keeps_to_them(self) -> None:
        files = [file for file in SOURCES.rglob("*") if file.suffix in (".h", ".cc", ".cu")]
        self.assertGreater(len(files), 100)
        found = [
            breach
            for file in files
            for breach in breaches(file.relative_to(SOURCES).as_posix(), file.read_text())
        ]
        self.assertEqual(found, [])

    def test_each_kind_of_breach_is_seen(self) -> None:
        for path, text, breach in [
            ("misc/a.cc", "", "is in no layer"),
            ("judge/a.cc", '#include "engine/trial.h"', "from a later layer"),
            ("ops/gemm/a.cc", '#include "cli/commands.h"', "from a later layer"),
            ("cli/a.cc", '#include "ops/gemm/gemm.h"', "reaches into an operation's folder"),
            ("engine/a.cc", 'if (c.operation().name == "amax") return;', "names an operation"),
            ("cli/a.cc", 'parse_case("gemm m=1");', "names an operation"),
            ("cli/a.cc", "Case c(quantize_operation());", "names an operation"),
            ("ops/gemm/a.cc", "static_cast<GemmTrial&>(trial);", "casts a trial"),
        ]:
            with self.subTest(text):
                self.assertIn(breach, "".join(breaches(path, text)))


if __name__ == "__main__":
    unittest.main()
