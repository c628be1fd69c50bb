"""Each test runs a pytest session of its own, in this process."""

import json
import subprocess
import sys
from pathlib import Path

import pytest
from support import PROGRAM

from fp8check import _session

HEAD = f"""
import sys
sys.path.append({str(Path(__file__).parent)!r})
import fp8check, pytest, torch
from fp8check import ops, reference

def amax(x):
    return ops.amax(x)
"""


@pytest.fixture
def session(tmp_path, monkeypatch):
    # Not pytester, which unloads the modules that a session imported. PyTorch's cannot load twice.
    def run(tests, *options):
        Path("test_mine.py").write_text(HEAD + tests)
        sys.modules.pop("test_mine", None)
        return pytest.main(["--import-mode=importlib", "-p", "fp8check._pytest_plugin", *options])

    monkeypatch.chdir(tmp_path)
    return run


def verdict_on(record):
    done = subprocess.run([PROGRAM, "report", "--check", record], capture_output=True, text=True)
    return done.returncode, done.stdout.splitlines()[-1]


def test_options_are_defaults_and_end_with_their_session(session):
    tests = """
def test_seeds():
    assert "seed    7" in fp8check.check_amax(amax, cases=2).text
    assert "seed    0" in fp8check.check_amax(amax, cases=2, seed=0).text
"""
    assert session(tests, "--fp8check-seed=7", "--fp8check-device=cpu") == 0
    assert _session.current == _session.Session()


def test_strictness_is_in_the_replay_line_too(session, capsys):
    tests = """
def never_promotes(a, b, scale_a, scale_b, bias, out_dtype):
    return reference.gemm(a, b, scale_a, scale_b, bias, out_dtype, arithmetic="wgmma/fast")

def test_gemm():
    fp8check.assert_gemm(never_promotes, "cpu", 5, domain="scaling=tensor unchecked")
"""
    assert session(tests) == 0
    assert session(tests, "--fp8check-strict") == 1
    assert "-m pytest test_mine.py::test_gemm --fp8check-strict" in capsys.readouterr().out


def test_a_device_that_was_asked_for_is_never_skipped(session, capsys):
    assert session("def test_amax(): fp8check.assert_amax(amax)", "--fp8check-device=cuda:99") == 1
    assert "asks for a GPU, but PyTorch finds no cuda:99" in capsys.readouterr().out


def test_one_record_holds_every_check(session):
    tests = """
def test_first(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    fp8check.assert_amax(amax, "cpu", 3)

def test_again_with_a_record_of_its_own():
    fp8check.assert_amax(amax, "cpu", 4, json="own.json")

def test_a_mistake_that_is_expected():
    with pytest.raises(ValueError):
        fp8check.check_amax(amax, "cpu", replay="amax rows=x")
"""
    assert session(tests, "--fp8check-json=all.json") == 0
    for name, cases in ("all.json", 7), ("own.json", 4):
        assert json.loads(Path(name).read_text())["summary"]["exact"] == cases
    assert verdict_on("all.json")[0] == 0


@pytest.mark.parametrize(
    ("rest", "verdict"),
    [
        ('fp8check.assert_amax(amax, "cuda:99")', "incomplete: nothing was checked"),
        ('fp8check.assert_amax(amax, "cpu", 2); 1 / 0', "incomplete: the step pytest failed"),
        ('fp8check.assert_amax(lambda x: amax(x) * 2, "cpu", 9)', "wrong"),
    ],
)
def test_the_record_of_a_bad_session_does_not_pass(session, rest, verdict):
    session(f"def test_it(): {rest}", "--fp8check-json=all.json")
    code, line = verdict_on("all.json")
    assert code == 1 and line.startswith(verdict)


def test_a_record_that_cannot_be_written_is_refused_at_once(session, capsys):
    Path("file").touch()
    code = session("def test_it(): pass", "--fp8check-json=file/all.json")
    assert code == pytest.ExitCode.USAGE_ERROR
    assert "file/all.json" in capsys.readouterr().err
