"""`codegen build`: its files, `--check`, and output that depends on nothing but its input."""

from pathlib import Path

import pytest
from support.command import EXAMPLES, codegen
from support.firmware import MIXED, build, mixed, shell, source
from support.simulation import CORES

from codegen.tools.diff.listing import function_texts

TWO = "export fn up(a: u8) -> u8 { return a + 1 }\nexport fn down(a: u8) -> u8 { return a - 1 }\n"


def files_in(folder):
    return {
        str(path.relative_to(folder)): path.read_bytes()
        for path in folder.rglob("*")
        if path.is_file()
    }


def test_default_names_and_folders(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    source(tmp_path, TWO, "steps.cg")
    codegen("build", "steps.cg", "--isa", "msp430")
    codegen("build", "steps.cg", "--cpu", "ATmega328P", "--op", "up")
    codegen("build", "--isa", "armv7em", "--op", "fpadd, fpsub")
    assert set(files_in(tmp_path / "generated")) == {
        f"{stem}.{suffix}"
        for suffix in "Sh"
        for stem in ("msp430f1611/steps", "atmega328p/up", "cortex-m4/fpadd_fpsub")
    }


def test_check_names_what_is_stale_and_writes_nothing(tmp_path):
    path = source(tmp_path, TWO)
    check = ("build", path, "--isa", "avr", "-o", tmp_path / "out", "--check")
    assert "source.S is missing" in codegen(*check, status=1).err
    assert not (tmp_path / "out").exists()
    codegen(*check[:-1])
    codegen(*check)
    source(tmp_path, TWO.replace("- 1", "- 2"))
    before = files_in(tmp_path)
    stale = codegen(*check, status=1).err
    assert "source.S is stale (in down)" in stale and "source.h" not in stale
    assert files_in(tmp_path) == before


@pytest.mark.parametrize("cpu", CORES)
def test_a_change_to_one_op_leaves_the_others_alone(cpu, tmp_path):
    old = function_texts(mixed(tmp_path, cpu).read_text())
    edited = source(tmp_path, "\n\n" + MIXED.read_text().replace("a * b + a", "a * a - b"))
    new = function_texts(build(tmp_path, cpu, edited).read_text())
    assert [name for name in old if name in new and old[name] != new[name]] == ["product"]


@pytest.mark.parametrize("cpu", CORES)
def test_output_does_not_depend_on_the_folder_or_the_hash_seed(cpu, tmp_path):
    for seed in "1", "2":
        (tmp_path / seed).mkdir()
        path = source(tmp_path / seed, MIXED.read_text())
        shell(
            "codegen",
            "build",
            path if seed == "1" else path.name,
            "--cpu",
            cpu,
            "--self-test",
            "--allow",
            "lookups,branches",
            cwd=path.parent,
            PYTHONHASHSEED=seed,
        )
    assert files_in(tmp_path / "1") == files_in(tmp_path / "2")
    assert not any(bytes(tmp_path) in data for data in files_in(tmp_path).values())


def test_a_failed_build_leaves_earlier_files_whole(tmp_path):
    build(tmp_path / "out", "atmega328p", source(tmp_path, TWO))
    before = files_in(tmp_path / "out")
    codegen(
        "build",
        source(tmp_path, TWO + "fn ("),
        "--cpu",
        "atmega328p",
        "--name",
        "unit",
        "-o",
        tmp_path / "out",
        status=2,
    )
    assert files_in(tmp_path / "out") == before


@pytest.mark.parametrize(
    ("failure", "status"), [(KeyboardInterrupt(), 130), (OSError(28, "No space left on device"), 2)]
)
def test_so_does_one_that_stops_in_its_second_file(failure, status, tmp_path, monkeypatch):
    build(tmp_path / "out", "atmega328p", source(tmp_path, TWO))
    before, write = files_in(tmp_path / "out"), Path.write_bytes

    def fail_on_the_header(path, data):
        write(path, data[: len(data) // 2])
        if ".h." in path.name:
            raise failure

    path = source(tmp_path, TWO.replace("u8", "u16"))
    monkeypatch.setattr(Path, "write_bytes", fail_on_the_header)
    codegen(
        "build",
        path,
        "--cpu",
        "atmega328p",
        "--name",
        "unit",
        "-o",
        tmp_path / "out",
        status=status,
    )
    assert files_in(tmp_path / "out") == before


def test_build_needs_no_toolchain_and_no_heavy_package(tmp_path):
    script = (
        "import os, sys; os.environ['PATH'] = ''; from codegen.cli.main import run; "
        "assert run(['build', sys.argv[1], '--isa', 'armv7em']) == 0; print(*sys.modules)"
    )
    loaded = set(shell("python", "-c", script, EXAMPLES / "poly1305.cg", cwd=tmp_path).split())
    assert "codegen.pipeline" in loaded
    assert not loaded & {"numpy", "numba", "z3", "elftools", "matplotlib"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("--isa avr --op fp2mull", "did you mean fp2mul"),
        ("--cpu atmega1248p --op fpadd", "atmega1284p"),
        ("--isa arm7m --op fpadd", "did you mean armv7m"),
        ("--op fpadd", "give --isa"),
        ("--isa avr", "nothing to build"),
        ("--isa avr --op fpadd --opt fast", "choose from size, speed"),
        ("--isa avr --op fpadd --allow lookup", "did you mean lookups"),
        ("--isa avr --op fpadd --reserve r99", "r99"),
        ("--isa avr missing.cg", "missing.cg"),
        ("--isa avr --op fpadd -o taken/out", "cannot write"),
        ("--arduino --cpu atmega328p,atmega32u4 --op fpadd", "cannot tell"),
        ("--isa avr --op fpadd --depfile d --deptarget a;b", "cannot stand in a dependency file"),
    ],
)
def test_bad_usage(arguments, message, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "taken").touch()
    assert message in codegen("build", *arguments.split(), status=2).err
    assert list(files_in(tmp_path)) == ["taken"]
