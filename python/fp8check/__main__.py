"""python -m fp8check gemm my_kernels.py:gemm --sanitize"""

import argparse
import importlib
import json
import sys
from pathlib import Path
from typing import Any

import fp8check
from fp8check._core import NoGpu, Unsupported, UnusableGpu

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
    add = parser.add_argument
    add("--device", help="cuda, cuda:N, emulator (for Triton) or cpu; by default a GPU, or cpu")
    add("--domain", help='the cases that it takes, such as "scaling=row k%%16"')
    add("--arithmetic", help="hold a GEMM to this one, in place of a search")
    add("--convention", help="hold a quantizer to this one, in place of a search")
    add("--name", help="the kernel's name in case lines and records")
    add("--replay", metavar="CASE", help="a case line, a file of them or a record, to run instead")
    add("--json", metavar="FILE", help="write the record here")
    add("--save", metavar="FOLDER", help="write a failure's result file here")
    add("--accept-bounded", action="store_true", help="pass a result that is only within the bound")
    add("--allow-refused", action="store_true", help="pass in spite of many refusals")
    add("--strict", action="store_true", help="fail on a warning")
    add("--isolate", action="store_true", help="run it in other processes")
    add("--cases", type=int, help="this many random cases, in place of the plan")
    add("--seed", type=int, help="of the generated cases")
    add("--fuzz", type=float, metavar="SECONDS", help="mutate cases toward new branches")
    add("--timeout", type=float, metavar="SECONDS", help="for an isolated call")
    add("--max-work", type=float, help="leave out cases of more multiplications")
    add("--shapes", type=_shapes, metavar="NxK,MxNxK", help="your own sizes, to add to the plan")
    add("--configs", type=json.loads, metavar="JSON", help="a list of sets of further keywords")
    add("--sanitize", nargs="?", const=True, metavar="TOOL,...", help="also use compute-sanitizer")
    add("--suppressions", metavar="FILE", help="the sanitizer's findings to ignore")
    return parser


def main() -> int:
    options = vars(_parser().parse_args())
    check = getattr(fp8check, f"check_{options.pop('operation')}")
    try:
        report: fp8check.Report = check(_load(options.pop("function")), **options)
    except (NoGpu, Unsupported, ImportError, TypeError, ValueError) as error:
        print(f"fp8check: {error}", file=sys.stderr)
        is_absent = isinstance(error, NoGpu) and not isinstance(error, UnusableGpu)
        return _EXIT_NO_GPU if is_absent else _EXIT_USAGE
    print(report, end="")
    return report._exit_code


if __name__ == "__main__":
    sys.exit(main())
