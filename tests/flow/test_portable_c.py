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
    text = text.replace("bytes / sizeof(size_t)", "words")  # the size of what is wiped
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


def run_program(folder, compiler, flags, main, *arguments):
    (folder / "main.c").write_text('#include "unit.h"\n#include <stdio.h>\n' + main)
    files = [build(folder, *arguments), folder / "main.c"]
    subprocess.run([compiler, *flags, *files, "-o", folder / "main"], check=True)
    return subprocess.run([folder / "main"], capture_output=True, text=True, check=True).stdout


def test_empty_slices_may_be_null_under_ubsan(tmp_path):
    """Clang's sanitizer, unlike gcc's, objects to a null pointer plus 0."""
    (tmp_path / "k.cg").write_text("""
        fn add(sum: inout u8, data: [u8]) { for i in 0..len(data) reversed { sum += data[i] } }
        schedule add { inline never }
        export fn f(a: inout [u8], b: [u8]) -> u8 {
            requires len(a) == len(b)
            var sum: u8 = 7
            a ^= b
            add(sum, a[len(a) / 2..])
            return sum
        }""")
    main = """int main(void) {
        uint8_t a[5] = {1, 2, 3, 4, 5}, b[5] = {0, 0, 0, 0, 1};
        printf("%d %d", f(NULL, 0, NULL, 0), f(a, 5, b, 5));
    }"""
    flags = ["-fsanitize=undefined", "-fsanitize-trap=undefined"]
    assert run_program(tmp_path, "clang", flags, main, tmp_path / "k.cg") == "7 18"


RESIDUE = """
static uint8_t key[32], digest[32], seen[2][1 << 16];
static volatile int turn;
static void scan(int copying) {
    volatile uint8_t stack[sizeof seen[0]];
    for (size_t n = 0; n < sizeof stack; n++)
        if (copying) seen[turn][n] = stack[n]; else stack[n] = 0;
}
static void work(void) { hmac_sha256(digest, key, 32, key, 20); }
int main(void) {
    void (*volatile scanner)(int) = scan, (*volatile worker)(void) = work;
    int differing = 0;
    worker();
    for (turn = 0; turn < 2; turn++) {
        key[0] = (uint8_t)turn;
        scanner(0), worker(), scanner(1);
    }
    for (size_t n = 0; n < sizeof seen[0]; n++) differing += seen[0][n] != seen[1][n];
    printf("%d", differing);
}"""


@pytest.mark.parametrize(("compiler", "level"), [("gcc", "-O0"), ("gcc", "-O2"), ("clang", "-Os")])
def test_nothing_on_the_stack_depends_on_the_key(compiler, level, tmp_path):
    def differing(*choices):
        op = ("--op", "hmac_sha256", "--opt", "size")
        return int(run_program(tmp_path, compiler, [level], RESIDUE, *op, *choices))

    assert differing() == 0
    assert differing("--allow", "residue") > 0


def test_it_calls_the_firmware(tmp_path):
    (tmp_path / "k.cg").write_text("""
        extern fn fill(bytes: out [u8], first: i8) -> public int
        extern fn kick()
        export fn f() -> u32 {
            var bytes: [u8; 4]
            while fill(bytes, -2) != 0 { kick() }
            return from_be(u32, bytes)
        }""")
    main = """
        static int kicks;
        void kick(void) { kicks++; }
        int fill(uint8_t *bytes, size_t count, int8_t first) {
            for (size_t n = 0; n < count; n++) bytes[n] = (uint8_t)(first + n + kicks);
            return kicks < 3;
        }
        int main(void) { printf("%08x", (unsigned)f()); }"""
    assert run_program(tmp_path, "gcc", [], main, tmp_path / "k.cg") == "01020304"
