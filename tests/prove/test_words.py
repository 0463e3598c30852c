"""Word code is proved equal to its source, and code for a neighbouring source is not."""

import pytest
from support.command import EXAMPLES
from support.proofs import built, verdict
from support.simulation import CORES

from codegen.check.proof import prove_text
from codegen.front import oracle

M4 = "cortex-m4"
ARX = """export fn probe(x: inout [u32; 2], k: [u32; 4]) {{
    for i in 0..4 {{ x[0] = (rotr(x[0], 8) + x[1]) ^ k[i]; x[1] = rotl(x[1], {}) ^ x[0] }}
}}"""
BOX = """const S: [u8; 16] = [12, 5, 6, 11, 9, 0, 10, 13, 3, 14, 15, 8, 4, 7, {}]
export fn probe(x: u8) -> u8 {{ return lookup(S, x >> 4) }}"""
FIELD = "field F = prime(2^61 - 1)\n"
# A text, two ways to fill it in, and what to allow.
PAIRS = {
    "rotation": (ARX, "3", "2", ""),
    "table": (BOX, "1, 2", "2, 1", ""),
    "lookup": (BOX, "1, 2", "1, 3", "lookups"),
    "one input in 2^32": (
        "export fn probe(x: u32, k: u32) -> u32 {{ return (x + k) ^ u32(x + k == {}) }}",
        "0x12345678", "0x12345679", "",
    ),
    "guarded index": (
        """export fn probe(t: [u8; 10], i: public usize) -> u8 {{
            if i < {} {{ return t[i] }}
            return 0
        }}""",
        "10", "9", "",
    ),
    "signed": ("export fn probe(x: i16) -> i16 {{ return x >> {} }}", "3", "4", ""),
    "masked": ("export masked fn probe(x: u32, y: u32) -> u32 {{ return x {} y }}", "&", "|", ""),
    "between formulas": (
        FIELD + """export fn probe(a: F, b: F, bits: u8) -> F {{
            var t = a
            for i in 0..3 {{ t = select(bits >> i & 1 == {}, t * b, t) * t }}
            return t
        }}""",
        "1", "0", "",
    ),
    "scan of elements": (
        FIELD + """export fn probe(t: [F; 4], a: F, i: u8) -> F {{
            return select(i >> 7 == 0, a, lookup(t, (i ^ {}) & 3)) * a
        }}""",
        "1", "2", "",
    ),
    "scan of constant elements": (
        FIELD + """const T: [F; 8] = [3, 5, 7, 11, 13 + {0}, 17, 19 + {0}, 2**60 + {0}]
        export fn probe(a: F, i: u8) -> F {{ return lookup(T, i & 7) * a }}""",
        "0", "1", "",
    ),
    "rotation by data": (
        "export fn probe(x: u32, y: u32) -> u32 {{ return rotl(x ^ y, (y >> {}) & 31) + y }}",
        "0", "1", "",
    ),
    "limbs of a product": (
        """export fn probe(x: inout [u32; 2], y: u32) {{
            let t = u64(x[0]) * {} + u64(x[1]) * u64(y) + u64(y)
            x = [u32(t), u32(t >> 32)]
        }}""",
        "0xffffffed", "0xffffffef", "",
    ),
}  # fmt: skip


def probe(name, cpu=M4, other=False):
    text, first, second, allow = PAIRS[name]
    return built(cpu, source=text.format(second if other else first), allow=allow)


def on_each_core(*values):
    return [
        pytest.param(cpu, value, marks=[pytest.mark.long] * (cpu != M4 and value != values[0]))
        for cpu in CORES
        for value in values
    ]


@pytest.mark.parametrize(("cpu", "name"), on_each_core(*PAIRS))
def test_it_is_proved(cpu, name):
    report = probe(name, cpu).prove()
    assert report.proved, report


@pytest.mark.parametrize("name", PAIRS)
def test_its_neighbour_is_not(name):
    found = verdict(probe(name).prove(probe(name, other=True).text), "result")
    assert found.status == "wrong", found


def test_a_rare_fault_between_formulas_is_found():
    text = (
        FIELD
        + """export fn probe(a: F, b: F, x: u32) -> F {{
        return select(x == {}, a, b) * a
    }}"""
    )
    right, faulty = (built(M4, source=text.format(x)) for x in (0x12345678, 0x12345679))
    assert right.prove().proved
    found = verdict(right.prove(faulty.text), "result")
    assert found.status == "wrong" and found.inputs["x"] == "79563412"


def test_the_input_that_comes_with_a_rare_fault_shows_it():
    right, faulty = (probe("one input in 2^32", other=other) for other in (False, True))
    inputs = verdict(right.prove(faulty.text), "result").inputs
    words = [int.from_bytes(bytes.fromhex(inputs[name]), "little") for name in "xk"]
    results = [oracle.run(each.program.functions["probe"], words) for each in (right, faulty)]
    assert results[0] != results[1]


@pytest.mark.parametrize(
    ("cpu", "op"), on_each_core("speck64_128_encrypt", "aes128_encrypt", "present80_decrypt")
)
def test_a_cipher_of_the_library_is_proved(cpu, op):
    assert built(cpu, op).prove().proved


def test_a_users_cipher_is_proved():
    report = built(M4, source=(EXAMPLES / "xtea.cg").read_text()).prove()
    assert verdict(report, "result").status == "proved", report


def test_sums_may_be_grouped_in_another_way():
    text = "export fn probe(a: u64, b: u64, c: u64) -> u64 {{ return {} }}"
    first, second = (
        built("msp430f1611", source=text.format(x)) for x in ("a + b - c", "b - c + a")
    )
    assert first.prove(second.text).proved


def test_only_what_the_source_declassifies_may_be():
    text = """export fn probe(x: u32) -> public u32 {{
        let shown = declassify(x & {})
        return shown & 1
    }}"""
    narrow, wide = (built(M4, source=text.format(mask)) for mask in (1, 3))
    assert narrow.prove().proved
    assert "declassifies" in verdict(narrow.prove(wide.text), "result").detail


def test_the_caller_may_promise_that_nothing_is_aliased():
    unit = built(M4, source="export fn probe(a: [u32; 2]) -> [u32; 2] { return [a[1], a[0]] }")
    text = (
        ".syntax unified\n.thumb\n.global probe\n.thumb_func\nprobe:\n"
        "ldr r2, [r1]\nstr r2, [r0, #4]\nldr r2, [r1, #4]\nstr r2, [r0]\nmovs r2, #0\nbx lr\n"
    )
    found = verdict(unit.prove(text), "result")
    assert found.status == "wrong" and "a is out" in found.detail
    assert prove_text(text, unit.target, unit.options, unit.program, aliasing=False).proved


def test_many_outputs_need_no_case_for_each_way_of_aliasing():
    source = """field F = prime(2^127 - 1)
    export fn sums(v: out F, w: out F, x: out F, y: out F, z: out F, a: F, b: F, c: F, d: F, e: F) {
        v = a + b; w = b + c; x = c + d; y = d + e; z = e + a
    }"""
    assert built(M4, "sums", source).prove().proved


@pytest.mark.long
@pytest.mark.parametrize("opt", ["speed", "size"])
@pytest.mark.parametrize("cpu", CORES)
@pytest.mark.parametrize("op", ["x25519", "fourq_shared", "p256_shared", "ed25519_keypair"])
def test_a_whole_curve_is_proved(op, cpu, opt):
    report = built(cpu, op, opt=opt).prove()
    assert report.proved, report


@pytest.mark.parametrize("op", ["lblock_encrypt", "fantomas_encrypt", "robin_star_decrypt"])
def test_a_secret_index_keeps_its_range_through_fields_and_constants(op):
    assert built(M4, op, opt="speed" if "robin" in op else "size", allow="lookups").prove().proved
