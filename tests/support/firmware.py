"""Building whole firmware with the users' own tools, and running it."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from codegen.backends.avr.sim.toolchain import machine_flag

from codegen.check.image import build_image
from codegen.check.simulate.harness import Call, Run, simulate
from codegen.target import find_target

from .command import codegen

MIXED = Path(__file__).with_name("mixed.cg")
ENVIRONMENT = {
    **{
        name: value
        for name, value in os.environ.items()
        if name not in ("MAKEFLAGS", "MFLAGS", "MAKELEVEL")
    },
    "PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}",
}


def shell(*command: object, cwd: Path | None = None, ok: bool = True, **environment: str) -> str:
    """All that a program prints. It must succeed, or with `ok=False` fail."""
    done = subprocess.run(
        [str(word) for word in command],
        cwd=cwd,
        env=ENVIRONMENT | environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        timeout=600,
    )
    assert (done.returncode == 0) == ok, f"{command} gave {done.returncode}:\n{done.stdout}"
    return done.stdout


def build(folder: Path, cpu: str, *arguments: object, name: str = "unit") -> Path:
    """Runs `codegen build`, and gives the path of the .S file."""
    codegen("build", "--cpu", cpu, *arguments, "--name", name, "-o", folder)
    return folder / f"{name}.S"


def source(folder: Path, text: str, name: str = "source.cg") -> Path:
    (folder / name).write_text(text)
    return folder / name


def call_c(cpu: str, files: Sequence[Path], function: str, flags: Sequence[str] = ("-Os",)) -> int:
    """Links C with assembly, and gives the result of `int function(void)`."""
    image = build_image(find_target(cpu=cpu), files, files[0].parent, flags)
    [[outcome]] = simulate(image, [Run({}, [Call(function, returns=16)])])
    assert outcome.faults == ()
    assert outcome.result is not None
    return outcome.result


@cache
def _mixed_files(cpu: str, options: tuple[str, ...]) -> dict[str, str]:
    with tempfile.TemporaryDirectory() as folder:
        build(Path(folder), cpu, MIXED, "--self-test", *options)
        return {path.name: path.read_text() for path in Path(folder).iterdir()}


def mixed(folder: Path, cpu: str, *options: str) -> Path:
    """Puts mixed.cg's unit and its self-test in the folder, and gives the .S file's path."""
    for name, text in _mixed_files(cpu, options).items():
        (folder / name).write_text(text)
    return folder / "unit.S"


def compile_flags(cpu: str) -> list[str]:
    """The C compiler and its machine flags."""
    target = find_target(cpu=cpu)
    part = cpu.removesuffix("-large").upper()
    return {
        "avr": ["avr-gcc", machine_flag(target)],
        "msp430": ["clang", "--target=msp430", "-ffreestanding", f"-D__{part}__"],
        "armv7m": ["arm-none-eabi-gcc", "-mthumb", f"-mcpu={cpu}"],
    }[target.backend_name]


def commit(folder: Path) -> None:
    """Commits all of a folder, in a repository of its own."""
    for command in ("init", "add .", "-c user.name=t -c user.email=t@example.org commit -m m"):
        shell("git", *command.split(), cwd=folder)
