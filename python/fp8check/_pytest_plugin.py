"""pytest loads this through an entry point. Without its options it does nothing."""

import tempfile
from pathlib import Path
from typing import Any

import pytest

from . import _core, _session

_RECORDS = "fp8check_records"


def pytest_addoption(parser: pytest.Parser) -> None:
    add = parser.getgroup("fp8check", "fp8check, for the checks that do not say").addoption
    add("--fp8check-seed", type=int, default=0, metavar="N", help="the seed of the cases")
    add(
        "--fp8check-device",
        metavar="DEVICE",
        help="such as emulator, or cuda:1, which must be there",
    )
    add("--fp8check-strict", action="store_true", help="take a warning as wrong")
    add("--fp8check-json", metavar="FILE", help="write one record of all the checks")


def pytest_configure(config: pytest.Config) -> None:
    option = config.option
    # A worker of pytest-xdist leaves its records with the process that started it.
    from_controller = getattr(config, "workerinput", None)
    records = None if from_controller is None else from_controller.get(_RECORDS)
    if option.fp8check_json and from_controller is None and not option.collectonly:
        recording = _Recording(option.fp8check_json)
        config.pluginmanager.register(recording)
        config.add_cleanup(recording.folder.cleanup)
        records = recording.folder.name
    outer = _session.current
    config.add_cleanup(lambda: setattr(_session, "current", outer))
    _session.current = _session.Session(
        option.fp8check_seed, option.fp8check_device, option.fp8check_strict, records
    )


class _Recording:
    def __init__(self, path: str) -> None:
        self._path = path
        try:
            self._record = _core.SessionRecord(str(Path(path).absolute()))
        except ValueError as error:
            raise pytest.UsageError(f"--fp8check-json: {error}") from None
        self._verdict = ""
        self.folder = tempfile.TemporaryDirectory()

    @pytest.hookimpl(optionalhook=True)
    def pytest_configure_node(self, node: Any) -> None:
        node.workerinput[_RECORDS] = self.folder.name

    def pytest_sessionfinish(self, exitstatus: int) -> None:
        paths = sorted(map(str, Path(self.folder.name).glob("*.json")))
        self._verdict = self._record.finish(paths, exitstatus == pytest.ExitCode.OK)

    def pytest_terminal_summary(self, terminalreporter: Any) -> None:
        terminalreporter.write_sep("-", f"fp8check: {self._path}")
        terminalreporter.write(self._verdict)
