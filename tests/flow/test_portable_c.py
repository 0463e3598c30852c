"""`--isa c`: clean C99 with the same interface, and the oracle's answers."""

import re
import subprocess

import pytest
from support.command import EXAMPLES, codegen
from support.compiled import verify_text
from support.random_programs import random_program

STRICT = ["-std=c99", "-Wall", "-Wextra", "-pedantic", "-Werror"]
OPS = "fp2mul,fpinv,mul128,aes128_encrypt,present80_expand,trivium_xor,x25519"


def build(folder, *arguments, name="unit"):
    codegen("build", *arguments, "--isa", "c", "--name", name, "-o", folder)
    return folder / f"{name}.c"


@pytest.mark.parametrize("example", ["xtea", "poly1305", "p256", "k233"])
def test_the_examples(example):
    assert (
        "passed 8" in codegen("verify", EXAMPLES / f"{example}.cg", "--isa", "c", "--count", 8).out
    )


def test_library_ops():
    done = codegen("verify", "--isa", "c", "--op", OPS, "--count", 4, "--opt", "size")
    assert done.out.count("passed 4") == len(OPS.split(","))


@pytest.mark.long
@pytest.mark.parametrize("op", ["fourq_shared_compressed", "schnorrq_sign", "schnorrq_verify"])
def test_whole_protocols(op):
    assert "passed 4" in codegen("verify", "--isa", "c", "--op", op, "--count", 4).out


def test_wide_words():
    verify_text(
        """
        export fn f(a: u200, b: u200, n: u8, r: public u8) -> u200 {
            var s = a
            for i in 0..usize(r & 3) { s = select(s < b, s - b, rotl(s, 77) ^ s >> (n & 127)) }
            if r > 7 { s = s * b + u200(s == a) }
            return ~s
        }""",
        "c",
        count=40,
    )


@pytest.mark.parametrize("compiler", [["gcc"], ["clang"], ["avr-gcc", "-mmcu=atmega128"]])
def test_it_compiles_without_a_warning(compiler, tmp_path):
    files = [build(tmp_path, "--op", OPS, "--opt", "size")]
    for seed in range(4):
        (tmp_path / "k.cg").write_text(random_program(seed))
        files.append(build(tmp_path, tmp_path / "k.cg", name=f"random{seed}"))
    subprocess.run([*compiler, *STRICT, "-fsyntax-only", *files], check=True)


def test_it_is_constant_time_in_form(tmp_path):
    """These have no public branch either, so nothing may compare or choose but the loops."""
    text = build(tmp_path, "--op", "fp2mul,fpinv,present80_expand,x25519").read_text()
    code = re.sub(r"(?s)/\*.*?\*/|#[^\n]*|for \((uint32|size)_t n_? = 0;[^\n]*", "", text)
    assert not re.search(r"\bif\b|\?|[=!<>]=|&&|\|\|| [<>] | [/%] ", code)
    assert set(re.findall(r"while \((..)", code)) == {"--"}
    assert set(re.findall(r"codegen_\w+\[([a-z]\w*)\]", code)) <= {"n_"}


def test_units_that_share_a_field_link_and_others_collide(tmp_path):
    def link(second_prime):
        files = []
        for name, prime in (("a", "2^31 - 1"), ("b", second_prime)):
            source = tmp_path / f"{name}.cg"
            source.write_text(
                f"field F = prime({prime})\nexport fn {name}(x: F) -> F {{ return x + x }}"
            )
            files.append(build(tmp_path, source, name=name))
        return subprocess.run(
            ["gcc", "-shared", "-fPIC", *files, "-o", tmp_path / "both.so"],
            capture_output=True,
            text=True,
        )

    assert link("2^31 - 1").returncode == 0
    assert "multiple definition" in link("2^61 - 1").stderr
