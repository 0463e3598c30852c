"""The manual's examples run, and its dumps are the compiler's own."""

import re
import shlex
import shutil

import pytest
from support.command import ROOT, codegen

PAGES = {path.name: path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))}


def blocks(page, language):
    found = re.findall(r"^```(\w*)\n(.*?)^```$", PAGES[page], re.MULTILINE | re.DOTALL)
    return [text for named, text in found if named == language]


@pytest.fixture
def checkout(tmp_path, monkeypatch):
    """A folder with what the examples name, and each source that opens with its file's name."""
    for folder in ("examples", "generated"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    for text in (text for page in PAGES for text in blocks(page, "")):
        if named := re.match(r"// (\w+\.cg)\n", text):
            (tmp_path / named[1]).write_text(text)
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if "codegen.api import" in PAGES[page]])
def test_python_examples(page, checkout):
    for text in blocks(page, "python"):
        exec(text, {})


@pytest.mark.parametrize("page", ["README.md", "masking.md"])
def test_commands(page, checkout):
    lines = [
        shlex.split(x, comments=True) for text in blocks(page, "sh") for x in text.splitlines()
    ]
    commands = [words[1:] for words in lines if words[:1] == ["codegen"]]
    assert commands
    for command in commands:
        codegen(*command, status=int("--attack" in command))


def test_the_known_answers(checkout):
    (checkout / "answers.json").write_text(*blocks("commands.md", "json"))
    choices = ("--isa", "c", "--op", "hmac_sha256", "--count", 1)
    assert "1 known" in codegen("verify", *choices, "--vectors", "answers.json").out


@pytest.mark.parametrize("layer", ["typed", "flow", "formula", "bounded", "machine", "assembly"])
def test_the_dumps(layer, checkout):
    (checkout / "step.cg").write_text(*blocks("architecture.md", ""))
    printed = codegen(
        "explain", "step.cg", "--op", "step", "--cpu", "cortex-m4", "--dump", layer
    ).out
    [shown] = blocks("architecture.md", layer)
    assert shown in printed


@pytest.mark.parametrize("page", PAGES)
def test_links_lead_somewhere(page):
    home = ROOT if page == "README.md" else ROOT / "docs"
    prose = re.sub(r"```.*?```|`[^`\n]*`", "", PAGES[page], flags=re.DOTALL)
    for file, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose):
        path = home / (file or page)
        assert path.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text().lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", x).replace(" ", "-") for x in headings], anchor
