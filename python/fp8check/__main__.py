"""python -m fp8check gemm my_kernels.py:gemm --sanitize"""

import argparse
import importlib
import json
import sys
from pathlib import Path
from typing import Any

import fp8check
from fp8check._core import NoGpu, UnusableGpu

_EXIT_USAGE, _EXIT_NO_GPU = 2, 77


def _load(place: str) -> Any:
    module, _, name = place.rpartition(":")
    if not module:
        raise ValueError(f"{place!r} is not FILE.py:FUNCTION or MODULE:FUNCTION")
    if module.endswith(".py"):
        if not Path(module).is_file():
            raise ValueError(f"there is no file {module}")
        sys.path.insert(0, str(Path(module).resolve().parent))
        module = Path(module).stem
    function = getattr(importlib.import_module(module), name, None)
    if function is None:
        raise ValueError(f"{module} has no function {name!r}")
    return function


def _shapes(text: str) -> list[list[int]]:
    return [[int(size) for size in shape.split("x")] for shape in text.split(",")]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "python -m fp8check",
        description="Checks a Python function. The options are those of fp8check.check_gemm.",
        argument_default=argparse.SUPPRESS,
    )
    checks = [name for name in fp8check.__all__ if name.startswith("check_")]
    parser.add_argument("operation", choices=[name.removeprefix("check_") for name in checks])
    parser.add_argument("function", help="FILE.py:FUNCTION or MODULE:FUNCTION")
    for option in (
        "device",
        "domain",
        "arithmetic",
        "convention",
        "name",
        "replay",
        "json",
        "save",
    ):
        parser.add_argument(f"--{option}")
    for option in ("accept-bounded", "allow-refused", "strict", "isolate"):
        parser.add_argument(f"--{option}", action="store_true")
    parser.add_argument("--cases", type=int)
    parser.add_argument("--seed", type=int)
    parser.add_argument("--timeout", type=float)
    parser.add_argument("--max-work", type=float)
    parser.add_argument("--shapes", type=_shapes, metavar="NxK,MxNxK")
    parser.add_argument("--configs", type=json.loads, metavar="JSON")
    parser.add_argument("--sanitize", nargs="?", const=True, metavar="TOOL,...")
    parser.add_argument("--suppressions", metavar="FILE")
    return parser


def main() -> int:
    options = vars(_parser().parse_args())
    check = getattr(fp8check, f"check_{options.pop('operation')}")
    try:
        report: fp8check.Report = check(_load(options.pop("function")), **options)
    except (NoGpu, ImportError, TypeError, ValueError) as error:
        print(f"fp8check: {error}", file=sys.stderr)
        is_absent = isinstance(error, NoGpu) and not isinstance(error, UnusableGpu)
        return _EXIT_NO_GPU if is_absent else _EXIT_USAGE
    print(report, end="")
    return report._exit_code


if __name__ == "__main__":
    sys.exit(main())
