"""`codegen bench`, from the command line."""

import csv
import json
import shutil
from html.parser import HTMLParser
from pathlib import Path

import pytest
from support.command import EXAMPLES, codegen

from codegen.tools.bench import formats, runner
from codegen.tools.bench.merit import Weights, make_report
from codegen.tools.bench.model import DEVICES, Entry, Figures, Job, Result
from codegen.tools.bench.page import as_html

HERE = Path(__file__).parent
TOY = """
struct Schedule(n) { k: [u16; n] }
const ROUNDS = 4
export fn toy_expand(keys: out Schedule(4), key: [u8; 8]) { keys.k = from_be([u16; 4], key) }
export fn toy_encrypt(b: inout u32, keys: Schedule(ROUNDS)) {
    for i in 0..4 { b = rotl(b, 5) + u32(keys.k[i]) }
}
export fn toy_decrypt(b: inout u32, keys: Schedule(ROUNDS)) {
    for i in 0..4 reversed { b = rotr(b - u32(keys.k[i]), 5) }
}
"""


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setattr(runner, "cache_folder", lambda: tmp_path / "cache")


def bench(*arguments, status=0):
    return json.loads(codegen("bench", *arguments, "--json", status=status).out)


def test_a_library_cipher_in_every_scenario_on_every_device():
    report = bench("--op", "speck64_96", "--opt", "size", "--minima", "felics")
    assert {(run["scenario"], run["cpu"]) for run in report["runs"]} == {
        (f"block{n}", cpu) for n in range(3) for cpu in DEVICES
    }
    data = {"block0": 12 + 104 + 8, "block1": 12 + 104 + 128 + 8, "block2": 16 + 8}
    assert all(0 < run["ram"] - data[run["scenario"]] < 60 for run in report["runs"])
    for scenario in ("block1", "block2"):
        [row] = report["scenarios"][scenario]["ranking"]
        assert 3 < row["merit"] < row["felics"]


def test_a_stream_cipher_and_a_plain_op():
    runs = bench("--op", "trivium,fpadd", "--isa", "avr", "--opt", "size")["runs"]
    short, long, op = runs
    assert [run["scenario"] for run in runs] == ["stream0", "stream1", "op"]
    assert short["code"] == long["code"] and short["cycles"] < long["cycles"]
    assert op["ram"] > 48 and op["cycles"] > 96


def test_a_users_source_is_cached_by_its_content(tmp_path, monkeypatch):
    source = tmp_path / "my cipher.cg"
    source.write_text(TOY)
    arguments = (source, "--isa", "msp430", "--opt", "size")
    first = bench(*arguments)
    assert [run["name"] for run in first["runs"]] == ["toy"] * 3
    with monkeypatch.context() as patch:
        patch.setattr(runner, "measure", None)
        assert bench(*arguments) == first
    source.write_text(TOY.replace("5)", "16)"))
    assert bench(*arguments)["runs"][0]["cycles"] < first["runs"][0]["cycles"]


def test_a_source_with_no_cipher_gives_its_ops():
    [run] = bench(EXAMPLES / "xtea.cg", "--isa", "armv7m", "--opt", "size")["runs"]
    assert (run["name"], run["scenario"]) == ("xtea_encrypt", "op")


def test_c_and_assembly_with_felics_names():
    runs = bench(HERE / "xtea", HERE / "toy_stream", "--opt", "size")["runs"]
    assert len(runs) == 15 and all(run["cycles"] for run in runs)
    for cpu in DEVICES:
        single, chained, counted = (
            run for run in runs if (run["name"], run["cpu"]) == ("xtea", cpu)
        )
        assert 8 * single["cycles"] < chained["cycles"] < 17 * single["cycles"]
        assert single["code"] < chained["code"] and counted["ram"] < 100 < 256 < counted["code"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("0x9e3779b9", "0x9e3779b8", "does not give the test vector"),
        ("v[0] -=", "v[0] ^=", "Decrypt gave a wrong answer"),
        (
            "i < 64; i += 2) {\n        keys",
            "i < 66; i += 2) {\n        keys",
            "it wrote outside 'keys'",
        ),
        ("uint32_t mix", "uint33_t mix", "failed"),
    ],
)
def test_one_failing_entry_is_reported_and_the_rest_go_on(old, new, cause, tmp_path):
    broken = Path(shutil.copytree(HERE / "xtea", tmp_path / "broken"))
    (broken / "xtea.c").write_text((HERE / "xtea/xtea.c").read_text().replace(old, new))
    bad, good = bench(
        broken, HERE / "xtea", "--isa", "avr", "--opt", "size", "--scenario", "block0", status=1
    )["runs"]
    assert cause in bad["error"] and bad["cycles"] is None and good["merit"] == 3


def results(name="b"):
    def result(entry, opt, cpu, *figures):
        return Result(Job(Entry(entry, "block"), "block1", cpu, opt), Figures(*figures))

    return [
        result("a", "size", "atmega128", 100, 50, 4000),
        result("a", "speed", "atmega128", 300, 50, 1000),
        result("a", "size", "cortex-m3", 10, 10, 10),
        result(name, "size", "atmega128", 200, 100, 2000),
        result(name, "size", "cortex-m3", 20, 10, 30),
        Result(Job(Entry(name, "block"), "block1", "cortex-m3", "speed"), error=name),
    ]


@pytest.mark.parametrize(
    ("weights", "frozen", "merits"),
    [
        (Weights(), False, [(5 + 3) / 2, (6 + 6) / 2]),
        (Weights(2, 0, 0), False, [2, 4]),
        (Weights(0, 1, 0), True, [(50 / 193 + 10 / 232) / 2, (100 / 193 + 10 / 232) / 2]),
    ],
)
def test_the_figure_of_merit(weights, frozen, merits):
    [ranking] = make_report(results(), ["atmega128", "cortex-m3"], weights, frozen).rankings
    assert [row.merit for row in ranking.rows] == pytest.approx(merits)


def test_names_stay_text():
    name = '=1+1|<script>x("*a*")</script>[b](c),\x1b[2J\n'
    shown = name.replace("\x1b", "\\x1b").replace("\n", "\\n")
    report = make_report(results(name), ["atmega128", "cortex-m3"], Weights(), False)
    assert shown in formats.as_table(report) and "\x1b" not in formats.as_table(report)
    assert list(csv.DictReader(formats.as_csv(report).splitlines()))[-1]["name"] == "'" + shown
    assert json.loads(formats.as_json(report))["runs"][-1]["name"] == name
    assert r'| =1+1\|\<script\>x("\*a\*")\</script\>\[b\](c)' in formats.as_markdown(report)

    class Page(HTMLParser):
        tags, texts = [], []

        def handle_starttag(self, tag, attributes):
            self.tags.append(tag)
            assert all(
                value.startswith(("#", "data:"))
                for key, value in attributes
                if key in ("src", "href")
            )

        def handle_data(self, data):
            self.texts.append(data)

    Page().feed(as_html(report))
    assert Page.tags.count("script") == 1 and Page.tags.count("circle") == 5 and shown in Page.texts


def test_each_output_takes_its_format_from_its_name(tmp_path):
    starts = {"r.csv": "name,scenario", "r.md": "Each cell", "r.html": "<!DOCTYPE", "r.json": "{"}
    codegen(
        "bench",
        "--op",
        "fpneg",
        "--isa",
        "armv7m",
        "--opt",
        "speed",
        *(f"--output={tmp_path / name}" for name in starts),
    )
    assert all((tmp_path / name).read_text().startswith(start) for name, start in starts.items())


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--op", "spec64_96"], "did you mean speck64_96"),
        (["--weights", "1,2"], "three numbers"),
        (["--weights", "speed=1"], "three numbers"),
        (["--weights", "1,nan,1"], "three numbers"),
        (["--scenario", "blok1"], "did you mean block1"),
        (["--isa", "c"], "no cycles"),
        (["-o", "r.xls"], "give --format"),
        (["missing.c"], "cannot read missing.c"),
        ([HERE], "no C or assembly"),
        (["--op", "fpadd", "--scenario", "block1"], "choose from op"),
    ],
)
def test_bad_usage(arguments, message):
    assert message in codegen("bench", *arguments, status=2).err
