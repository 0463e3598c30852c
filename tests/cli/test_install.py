"""Installed outside the checkout, with none of its extras, codegen runs the main job."""

import shutil
import sys
import tomllib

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


@pytest.mark.parametrize(
    "extras", ["verify", pytest.param("verify,analysis", marks=pytest.mark.long)]
)
def test_the_lowest_version_of_each_dependency_works(extras, checkout, tmp_path):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    optional = [
        one for extra in extras.split(",") for one in project["optional-dependencies"][extra]
    ]
    lowest = [one.replace(">=", "==") for one in (*project["dependencies"], *optional)]
    shell(sys.executable, "-m", "venv", "--without-pip", tmp_path / "venv")
    pip = (sys.executable, "-m", "pip", "--python", tmp_path / "venv/bin/python")
    shell(*pip, "install", "--no-compile", checkout, *lowest)

    def old(*arguments, ok=True):
        return shell(tmp_path / "venv/bin/codegen", *arguments, cwd=tmp_path, ok=ok)

    job = ("--cpu", "cortex-m4", "--op", "fpmul,masked_and32")
    old("build", *job, "-o", "old")
    shell("codegen", "build", *job, "-o", "old", "--check", cwd=tmp_path)
    assert "unknown CPU" in old("build", "--cpu", "nothing", ok=False)
    assert "--vectors" in old("verify", "--help")
    assert "result proved" in old("verify", "--cpu", "cortex-m4", "--op", "fpmul", "--prove")
    if "analysis" in extras:
        assert "clean" in old("leak", "--isa", "armv7m", "--op", "masked_and32", "--plot", "t.png")
        assert "weights" in old("trails", "--op", "speck32_round", "--rounds", "3", "--json")
