"""Runs the manual: each command must print the lines shown, in order, and exit 0 unless it is marked `# exit N`."""

import re
import shlex
import shutil

import pytest

from tests.support import commands, tools
from tests.support.paths import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(language):
    found = ((page, re.findall(rf"(?ms)^```{language}\n(.*?)^```", page.read_text())) for page in PAGES)
    return [pytest.param(text, id=f"{page.stem}-{n}") for page, texts in found for n, text in enumerate(texts)]


@pytest.mark.parametrize("block", blocks("console"))
def test_commands(cli, monkeypatch, block):
    for folder in ("fixtures", "examples"):
        shutil.copytree(ROOT / folder, folder)
    for command, *shown in (part.splitlines() for part in re.split(r"(?m)^\$ ", block)[1:]):
        program, *arguments = shlex.split(command, comments=True)
        if program == "cd":
            monkeypatch.chdir(*arguments)
            continue
        run = cli.text("", *arguments)
        assert (program, run.code) == ("internalize", int(command.partition("# exit ")[2] or 0)), command
        printed = iter(run.out.splitlines())
        assert [line for line in shown if line != "..." and line not in printed] == []


@pytest.mark.parametrize("block", blocks("python"))
def test_python(monkeypatch, block):
    monkeypatch.chdir(ROOT)
    defined = {}
    exec(block, defined)
    assert defined.keys() & {"report", "result", "constant_tables", "INDEX"}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text())
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_cmake_recipe_is_the_tested_one():
    [recipe] = blocks("cmake")
    assert recipe.values[0] in (ROOT / "examples/cmake/CMakeLists.txt").read_text()


def test_the_page_of_commands_is_up_to_date():
    assert (ROOT / "docs/commands.md").read_text() == commands.page()


@tools.needs_llvm()
def test_the_walk_through_shows_what_opt_prints():
    source, *after = (block.values[0] for block in blocks("llvm"))
    path = ROOT / "fixtures/one-variable/device.ll"
    assert source == path.read_text()
    passes = ["-passes=lto<O2>", "-mcpu=gfx90a", tools.FLAG, "-print-after=internalize,globaldce", "-disable-output"]
    dumps = tools.run("opt", *passes, path).stderr.partition("After InternalizePass")[2].split("IR Dump")
    assert ["".join(re.findall(r"(?m)^@.*\n", dump)) for dump in dumps] == after
