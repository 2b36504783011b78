"""A settings file as a project's whole gate, and the commands that help to set one up."""

import json
import logging
import shutil
from pathlib import Path

import pytest

import internalize
from internalize.facts.rules import rule_texts
from tests.support.paths import GRID, GRID_FLAGGED, GRID_INPUTS, GRID_LOST, HIP


@pytest.fixture
def project(cli):
    for name, source in {"build/app": HIP / "app", "build/old/flag": GRID / "app-flag"}.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source, name)
    return Path("internalize.toml").write_text


def test_a_bare_check_reads_the_listed_inputs_from_any_folder(cli, project, monkeypatch):
    assert "`inputs`" in cli("check").err
    project('inputs = ["build/**/f*"]')
    monkeypatch.chdir("build")
    assert (cli("check").lost, cli("runs-on").code, cli("check app").code) == (GRID_LOST, 1, 0)


def test_a_listed_input_that_is_not_built_never_passes(cli, project):
    project('inputs = ["build/app", "build/*.so"]')
    assert (cli("check").code, "build/*.so" in cli("check").err) == (3, True)


@pytest.mark.parametrize("inputs", ["", "build", ".", "build/app build/old/flag"])
@pytest.mark.parametrize("paths", ["build/old", "build/*/flag"])
def test_an_override_holds_for_its_paths_alone(cli, project, inputs, paths):
    top = f'inputs = ["build"]\nrequire-arch = "gfx1100"\n[[override]]\npaths = ["{paths}"]\n'
    project(top + 'require-arch = "gfx90a"\nignore = "*"')
    run = cli(f"check {inputs}")
    assert (run.code, len(run.json["accepted"]), "stale" in run.json) == (0, 6, False)
    assert [item["outcome"] for item in run.json["inputs"] if "build/" in item["path"]] == ["checked"] * 2
    project(top + 'require-arch = "gfx942"')
    assert cli(f"check {inputs}").findings.keys() == {*GRID_LOST, "gfx942"}
    assert cli(f"check {inputs} --require-arch gfx90a").findings.keys() == GRID_LOST


def test_one_baseline_serves_all_the_paths(cli, project):
    project('inputs = ["build"]\n[[override]]\npaths = "build/app"\nrequire-arch = "gfx942"')
    assert cli("check --write-baseline accepted.json").code == 0
    run = cli("check --baseline accepted.json")
    assert (run.code, len(run.json["accepted"]), "stale" in run.json) == (0, 7, False)
    assert any("build/app matches none" in note for note in cli("check build/old").json["notes"])
    assert cli("check build/app --need absent").code != 0


def test_overrides_that_cover_everything_still_need_device_code(cli, project):
    Path("empty").mkdir()
    Path("empty/a.txt").write_text("text")
    project('inputs = ["empty"]\n[[override]]\npaths = "build"\narch = "gfx90a"')
    assert (cli("check").code, cli("check build/app").code) == (3, 0)


@pytest.mark.parametrize(
    ("text", "said"),
    [
        ("[override]\npaths = 'a'", "two brackets"),
        ("[[override]]\narch = 'gfx90a'", "needs 'paths'"),
        ("[[override]]\npaths = 'a'\nstrict = true", "whole run"),
        ("[[override]]\npaths = 'a'\narc = 'gfx90a'", "'arch'"),
        ("[[override]]\npaths = 'a'\npolicy = 'evil:POLICY'", "--allow-plugins"),
        ("inputs = ['']", "empty value"),
    ],
)
def test_a_wrong_setting_is_refused(cli, project, text, said):
    project(text)
    run = cli("check build")
    assert (run.code, said in run.err) == (2, True)


def test_more_copies_of_the_report(cli):
    run = cli.text("check --also-write json=a.json --also-write=markdown=a=b.md", *GRID_FLAGGED)
    assert (run.code, len(json.loads(Path("a.json").read_text())["findings"])) == (1, 6)
    assert Path("a=b.md").read_text().startswith("## internalize")
    assert cli.text("check --also-write json=a.json --no-such-flag").code == 2
    assert json.loads(Path("a.json").read_text())["status"] == "incomplete"
    assert cli.text("check --also-write a.json", *GRID_FLAGGED).code == 2


def test_verbose_goes_to_standard_error_through_logging(cli, caplog):
    quiet, loud = cli("check", *GRID_FLAGGED), cli("check -v", *GRID_FLAGGED)
    assert (loud.out, quiet.err, cli("check", *GRID_FLAGGED).err) == (quiet.out, "", "")
    assert all(words in loud.err for words in ("opening ", "source: option", ": checked", "the inputs took"))
    caplog.clear()
    with caplog.at_level(logging.INFO, "internalize"):
        internalize.check(GRID_INPUTS)
    assert f"opening {GRID_INPUTS[0]}" in caplog.messages


def test_explain(cli):
    assert [row["rule"] for row in cli("explain").json["rules"]] == list(rule_texts())
    assert "__attribute__((used))" in cli.text("explain error[internalized]:").out
    run = cli.text("explain missing-ark")
    assert (run.code, "'missing-arch'" in run.err) == (2, True)


def test_an_exclusion_is_unused_only_if_no_path_has_a_use_for_it(cli, project):
    Path("build/notes.txt").write_text("text")
    excluded = 'exclude = ["*.txt", "notes*", "absent"]'
    project(f'inputs = ["build"]\n{excluded}\n[[override]]\npaths = "build/app"\narch = "gfx90a"')
    assert [note for note in cli("check").json["notes"] if "--exclude" in note] == ["--exclude absent matches nothing"]
