"""Results hold for every length and every number of trips. A neighbour that differs never does."""

import pytest
from support.proofs import built, verdict
from support.simulation import CORES

M4 = "cortex-m4"
# Each has a source with a gap, what belongs in the gap, and changes that only some inputs show.
CASES = {
    "a fold": (
        """export fn probe(data: [u8]) -> u32 {{
            var sum: u32 = 0
            for i in 0..len(data) {{ sum = rotl(sum, 3) + u32(data[i]) {} }}
            return sum
        }}""",
        "",
        ["+ u32(i == 3001)", "+ u32(len(data) == 3001)"],
    ),
    "a map in place": (
        "export fn probe(data: inout [u8], key: u8) {{ for i in 0..{} {{ data[i] ^= key }} }}",
        "len(data)",
        ["min(len(data), 3001)", "len(data) - usize(len(data) % 4096 == 4095)"],
    ),
    "a store that the next trip reads": (
        "export fn probe(data: inout [u8]) {{ for i in 2..len(data) {{ data[i] += data[{}] }} }}",
        "i - 1",
        ["i - 1 - usize(i == 3001)"],
    ),
    "backwards over two slices": (
        """export fn probe(a: inout [u16], b: [u16]) {{
            requires len(a) == len(b)
            var carry: u32 = 0
            for i in 0..len(a) reversed {{
                carry = u32(a[i]) + u32(b[i]) + (carry >> 16)
                a[i] = u16(carry) {}
            }}
        }}""",
        "",
        ["^ u16(i == 301)"],
    ),
    "a buffer at an unknown index": (
        """struct State {{ buffer: [u8; 16], fill: public usize }}
        export fn probe(s: inout State, data: [u8]) {{
            let at = s.fill % 16
            let count = min(16 - at, len(data))
            s.buffer[at..at + count] = data[..count]
            {}
        }}""",
        "",
        ["if at == 11 && count == 3 { s.buffer[12] = s.buffer[13] }"],
    ),
    "a counter that starts as a constant": (
        """export fn probe(data: inout [u32], key: u32) {{
            var counter: u32 = 1
            for i in 0..len(data) {{
                data[i] ^= bswap(counter) ^ key
                counter = {}
            }}
        }}""",
        "counter + 1",
        ["(counter + 1) & 0x1fff"],
    ),
    "elements": (
        """field F = prime(2^61 - 1)
        export fn probe(values: inout [F], x: F) {{
            for i in 0..len(values) {{ values[i] = values[i] * {} }}
        }}""",
        "x",
        ["select(i == 3001, values[0], x)"],
    ),
    "a public count": (
        """export fn probe(x: u32, count: public u8) -> u32 {{
            var y = x
            for i in 0..count {{ y = rotl(y, 5) + u32(i {}) }}
            return y
        }}""",
        "",
        ["^ u8(i == 201)"],
    ),
    "an arm that one path never takes": (
        """export fn probe(data: [u8], x: u32, a: public u32, b: public u32) -> u32 {{
            var y = x ^ b
            if a == b {{ y = rotl(y + a, 9) * y }} else {{ y = rotl(y, 3) * y + {} }}
            return y
        }}""",
        "5",
        ["5 + u32(x == 0x1badcafe)"],
    ),
    "an early return on public data": (
        """export fn probe(data: public [u8], wanted: public u8) -> public usize {{
            for i in 0..len(data) {{ if data[i] == wanted {{ return {} }} }}
            return len(data)
        }}""",
        "i",
        ["i - usize(i == 3001)"],
    ),
    "a shift by a public amount": (
        """export fn probe(data: [u16], by: public usize) -> u16 {{
            if len(data) == 0 {{ return 0 }}
            return (data[0] >> (by & 15)) + {}
        }}""",
        "1",
        ["u16(by != 3001)"],
    ),
    "a search from the top of one of two rows": (
        """export fn probe(rows: public [[u8; 16]; 2], row: public usize) -> public u8 {{
            var at: public usize = 15
            while at > 2 && rows[row & 1][at] == 0 {{ at -= 1 }}
            return rows[{}][at - 1]
        }}""",
        "0",
        ["usize(at == 2)"],
    ),
    "a long loop that branches on public data": (
        """export fn probe(x: inout [u32; 2], plan: public [u8; 16], unused: [u8]) {{
            var next: public u8 = plan[0]
            for i: u8 in 1..200 reversed {{
                if next == i {{
                    x[0] = rotl(x[0], 7) ^ x[1] {}
                    next = plan[i & 3]
                }}
                x[1] = rotl(x[1], 8) ^ x[0]
            }}
        }}
        schedule probe {{ unroll none }}""",
        "",
        ["^ u32(i == 77)"],
    ),
    "shares": (
        """export masked fn probe(data: public [u8], key: [u16; 2]) -> public u16 {{
            var s = key
            for i in 0..len(data) {{ s = [s[1] ^ u16(data[i]) {}, s[0] ^ rotl(s[1], 5) & s[1]] }}
            return declassify(s[0])
        }}""",
        "",
        ["^ u16(i == 3001)"],
    ),
    "a loop that data ends": (
        """export fn probe(x: u32) -> u32 {{
            var y = x
            while declassify(y & 0xff != 0) {{ y = rotl(y, 7) + {} }}
            return y
        }}""",
        "0x9e3779b9",
        ["0x9e3779b9 + u32(y == 0x1badcafe)"],
    ),
}
SLOW_TO_FAIL = ("a fold", "a long loop that branches on public data")


def on_each_core(names, quick=(M4,), slow=()):
    return [
        pytest.param(cpu, name, marks=[pytest.mark.long] * (cpu not in quick or name in slow))
        for cpu in CORES
        for name in names
    ]


@pytest.mark.parametrize(("cpu", "name"), on_each_core(CASES))
def test_it_is_proved(cpu, name):
    source, right, _ = CASES[name]
    report = built(cpu, source=source.format(right)).prove()
    assert report.status == "proved", report


@pytest.mark.parametrize(("cpu", "name"), on_each_core(CASES, slow=SLOW_TO_FAIL))
def test_a_neighbour_is_not_proved(cpu, name):
    source, right, changes = CASES[name]
    unit = built(cpu, source=source.format(right))
    for change in changes:
        found = verdict(unit.prove(built(cpu, source=source.format(change)).text), "result")
        assert found.status in ("wrong", "not proved"), (change, found)


def test_a_fault_at_one_length_is_shown_with_that_length():
    source = "export fn probe(data: inout [u8]) {{ if len(data) == 777 {{ data[5] ^= {} }} }}"
    unit, other = (built(M4, source=source.format(each)) for each in (1, 2))
    found = verdict(unit.prove(other.text), "result")
    assert found.status == "wrong" and "len(data) = 777" in found.detail, found


@pytest.mark.parametrize(
    ("cpu", "op"), on_each_core(["poly1305", "sha256", "chacha20_xor"], quick=CORES)
)
def test_a_library_op_is_proved_for_every_length(cpu, op):
    report = built(cpu, op).prove()
    assert report.status == "proved" and "every length" in verdict(report, "result").detail, report


@pytest.mark.parametrize("op", ["aes128_gcm_open", "chacha20_poly1305_open"])
def test_a_verdict_is_still_known_after_the_loop_that_wipes(op):
    # The machine tests `forged` twice, and several paths are joined in between.
    assert verdict(built("atmega1284p", op).prove(), "result").status == "proved"


def test_a_function_that_is_called_here_and_inlined_in_a_loop_is_looked_into():
    assert verdict(built("msp430f1611", "ascon_aead128_seal").prove(), "result").status == "proved"


def test_a_count_of_whole_blocks_keeps_its_bounds_in_two_registers():
    assert built("atmega1284p", "aes128_cmac", allow="lookups").prove().proved


def test_a_rare_fault_between_formulas_in_a_loop_comes_with_its_input():
    source = """field F = prime(2^61 - 1)
    export fn probe(y: F, blocks: [u32]) -> F {{
        var x = y
        for k in 0..len(blocks) {{ x = (x + F(blocks[k] {})) * y }}
        return x
    }}"""
    unit, other = (built(M4, source=source.format(e)) for e in ("", "^ u32(blocks[k] == 77777)"))
    found = verdict(unit.prove(other.text), "result")
    assert found.status == "wrong" and (77777).to_bytes(4, "little").hex() in found.inputs["blocks"]
