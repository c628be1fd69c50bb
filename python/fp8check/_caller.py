"""The test or the script that called a check: how to run it again, and how to reach its user.

A replay line runs it again with FP8CHECK_REPLAY set to a case. That gives back the very function
and options, even those of a closure.
"""

import collections
import contextlib
import os
import shlex
import shutil
import sys
from collections.abc import Iterator
from typing import Any, NoReturn

from . import _session

_CASE = "FP8CHECK_REPLAY"
#: Counts the checks of one name in a test or a script, from 1.
_ORDINAL = "FP8CHECK_REPLAY_CHECK"

_checks: collections.Counter[tuple[str, str]] = collections.Counter()


def _running_test() -> Any:
    """pytest's item, from the stack, so that no plug-in has to be installed."""
    pytest = sys.modules.get("pytest")
    frame: Any = sys._getframe()
    while pytest and frame:
        if frame.f_code.co_name in ("pytest_runtest_call", "pytest_runtest_setup"):
            item = frame.f_locals.get("item")
            if isinstance(item, pytest.Item):
                return item
        frame = frame.f_back
    return None


class Caller:
    def __init__(self, operation: str, name: str) -> None:
        self._operation = operation
        self._name = name
        self._test = _running_test()
        key = (self._test.nodeid if self._test else "", name)
        _checks[key] += 1
        self._ordinal = _checks[key]
        self._command = self._find_command()

    def case_to_replay(self) -> str | None:
        """The case, if this is the check that a replay line means."""
        case = os.environ.get(_CASE, "")
        is_meant = os.environ.get(_ORDINAL, "1") == str(self._ordinal)
        return case if is_meant and f"kernel={self._name}" in case.split() else None

    def replay_command(self, case: str) -> str:
        if self._command is None:
            line = case.partition(" kernel=")[0]
            return f'fp8check.check_{self._operation}({self._name}, replay="{line}")'
        ordinal = f" {_ORDINAL}={self._ordinal}" * (self._ordinal > 1)
        return f"{_CASE}={shlex.quote(case)}{ordinal} {self._command}"

    def end(self, text: str, code: int) -> NoReturn:
        """After a replay, so that the one case cannot pass for the whole check."""
        if self._test:
            sys.modules["pytest"].exit(f"replayed one case\n{text}", code)
        print(text)
        sys.exit(code)

    @contextlib.contextmanager
    def error_file(self) -> Iterator[int]:
        """The real stderr. What pytest has captured is lost if the process dies."""
        capture = self._test and self._test.config.pluginmanager.getplugin("capturemanager")
        with capture.global_and_fixture_disabled() if capture else contextlib.nullcontext():
            file = os.dup(2)
        try:
            yield file
        finally:
            os.close(file)

    def _find_command(self) -> str | None:
        short = os.path.basename(sys.executable)
        python = short if shutil.which(short) == sys.executable else sys.executable
        if self._test:
            path = os.path.relpath(self._test.path, self._test.config.invocation_params.dir)
            node = "::".join([path, *self._test.nodeid.split("::")[1:]])
            return shlex.join([python, "-m", "pytest", node, *_session.current.options()])
        is_typed = hasattr(sys, "ps1") or "IPython" in sys.modules or sys.argv[0] in ("", "-")
        command = shlex.join([python, *sys.orig_argv[1:]])
        return None if is_typed or "\n" in command else command
