"""A hostile machine gets a message and a status, never a traceback or a hang."""

import os
import signal
import subprocess
import sys
import time

import pytest
from support.command import codegen

from codegen.check.programs import Tool
from codegen.errors import ToolMissing

COMMAND = (sys.executable, "-m", "codegen")


@pytest.mark.parametrize("arguments", [["list"], ["--version"], ["build", "--help"]])
def test_a_full_standard_output(arguments):
    with open("/dev/full", "w") as full:
        done = subprocess.run(
            [*COMMAND, *arguments], stdout=full, stderr=subprocess.PIPE, text=True
        )
    assert (done.returncode, done.stderr) == (2, "error: output: No space left on device\n")


@pytest.mark.parametrize("cpu", ["atmega1284p", "cortex-m4"])
def test_a_truncated_helper_is_built_again(cpu, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEGEN_CACHE", str(tmp_path))
    command = ("verify", "--cpu", cpu, "--op", "fpadd", "--count", 2)
    codegen(*command)
    helpers = [path for path in tmp_path.glob("helpers/*") if path.suffix != ".sha256"]
    assert helpers
    for path in helpers:
        path.write_bytes(path.read_bytes()[:100])
    assert "passed 2 cases" in codegen(*command).out


@pytest.mark.parametrize("size", [0, 100, 8000])
def test_a_truncated_tool_is_reported(size, tmp_path, monkeypatch):
    monkeypatch.setenv("CODEGEN_CACHE", str(tmp_path))
    (tmp_path / "bin").mkdir()
    with open("/bin/ls", "rb") as whole:
        (tmp_path / "bin/cut-tool").write_bytes(whole.read(size))
    (tmp_path / "bin/cut-tool").chmod(0o755)
    with pytest.raises(ToolMissing, match="(?s)cut-tool does not run.*make tools"):
        Tool("cut-tool", "does nothing", "make tools").run()


def test_bench_ends_on_two_interrupts(tmp_path):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    running = subprocess.Popen(
        [*COMMAND, "bench", "--op", "speck64_128,simon64_128,lea128", "--no-cache", "-j", "2"],
        env=os.environ | {"TMPDIR": str(scratch)},
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        # A job in the background would inherit that it is ignored.
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while not any(scratch.glob("*/*")) and running.poll() is None:
        time.sleep(0.02)
    for _ in range(2):
        os.killpg(running.pid, signal.SIGINT)
        time.sleep(0.02)
    errors = running.communicate(timeout=120)[1]
    assert running.returncode in (130, -signal.SIGINT) and "bug in codegen" not in errors
