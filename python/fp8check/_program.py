"""The program and the headers that a wheel holds."""

import os
import signal
import sys
from pathlib import Path
from typing import NoReturn

_PACKAGE = Path(__file__).parent


def get_include() -> str:
    """The folder to give a compiler as -I, for <fp8check/plugin.h>."""
    return str(_PACKAGE / "include")


def main() -> NoReturn:
    # Python ignores these, and the program would inherit that.
    for number in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(number, signal.SIG_DFL)
    program = str(_PACKAGE / "bin" / "fp8check")
    os.execv(program, [program, *sys.argv[1:]])
