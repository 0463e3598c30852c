"""Installed outside the checkout, with none of its extras, codegen runs the main job."""

import shutil
import sys

import pytest
from support.command import ROOT
from support.firmware import commit, shell


@pytest.fixture(scope="module")
def checkout(tmp_path_factory):
    """A repository of the working tree, so that no build folder lands in the real one."""
    folder = tmp_path_factory.mktemp("checkout")
    for name in ("codegen", "backends", "grammars"):
        shutil.copytree(ROOT / name, folder / name, ignore=shutil.ignore_patterns("__pycache__"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, folder)
    commit(folder)
    return folder


@pytest.mark.parametrize("origin", ["wheel", pytest.param("git", marks=pytest.mark.long)])
def test_the_main_job_runs_from_an_installation(origin, checkout, tmp_path):
    if origin == "wheel":
        shell(sys.executable, "-m", "build", "--wheel", "-o", tmp_path, checkout, cwd=tmp_path)
    requirement = next(tmp_path.glob("*.whl"), f"git+{checkout.as_uri()}")
    shell(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    shell(
        sys.executable,
        "-m",
        "pip",
        "--python",
        tmp_path / "venv/bin/python",
        "install",
        "--no-compile",
        "-c",
        ROOT / "constraints.txt",
        requirement,
    )
    command = tmp_path / "venv/bin/codegen"
    for program, folder in (command, "installed"), ("codegen", "here"):
        shell(program, "build", "--isa", "avr", "--op", "fp2mul", "-o", folder, cwd=tmp_path)
    assert (tmp_path / "installed/fp2mul.S").read_text() == (tmp_path / "here/fp2mul.S").read_text()
    assert "pip install pyelftools" in shell(
        command, "verify", "--isa", "avr", "--op", "fpadd", cwd=tmp_path, ok=False
    )

    [package] = tmp_path.glob("venv/lib/*/site-packages/codegen")
    assert not any((package.parent / name).exists() for name in ("backends", "grammars", "tests"))
    for home, folder in (("codegen", ""), ("backends", "backends"), ("grammars", "grammars")):
        for path in (checkout / home).rglob("*.*"):
            assert (package / folder / path.relative_to(checkout / home)).exists(), path
