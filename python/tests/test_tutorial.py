"""Runs the commands of docs/tutorial.md, and holds them to the output that it shows."""

import doctest
import re
import shutil
import subprocess

import pytest
from support import EXAMPLES, as_installed

TUTORIAL = EXAMPLES.parent / "docs/tutorial.md"
END = "--- end of a command ---\n"


def test_the_tutorial_is_true(tmp_path):
    pytest.importorskip("triton", minversion="3.5")
    blocks = re.findall(r"```console\n(.*?)```", TUTORIAL.read_text(), re.DOTALL)
    steps = re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", "".join(blocks), re.MULTILINE)
    assert len(steps) > 5
    shutil.copytree(EXAMPLES / "tutorial", tmp_path, dirs_exist_ok=True)
    script = "exec 2>&1\n" + "".join(f"{command}\nprintf %s '{END}'\n" for command, _ in steps)
    done = subprocess.run(
        ["bash", "-c", script], cwd=tmp_path, env=as_installed(), capture_output=True, text=True
    )
    for (command, shown), output in zip(steps, done.stdout.split(END)[:-1], strict=True):
        is_shown = doctest.OutputChecker().check_output(shown, output, doctest.ELLIPSIS)
        assert is_shown, f"$ {command}\n{output}"


@pytest.mark.gpu
def test_the_fixed_kernel_is_exact(tmp_path):
    shutil.copytree(EXAMPLES / "tutorial", tmp_path, dirs_exist_ok=True)
    kernel = tmp_path / "scaled_mm.py"
    kernel.write_text(kernel.read_text().replace("n // 64", "triton.cdiv(n, 64)"))
    test = tmp_path / "test_scaled_mm.py"
    test.write_text(test.read_text().replace("cases=40, ", ""))
    command = ["python", "-m", "pytest", "--fp8check-json", "run.json"]
    done = subprocess.run(command, cwd=tmp_path, env=as_installed(), capture_output=True, text=True)
    assert "\nexact: " in done.stdout, done.stdout
