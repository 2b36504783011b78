"""Settings files."""

import os
from pathlib import Path

import pytest

from tests.support import samples
from tests.support.paths import FIXTURES, GRID_INPUTS
from tests.support.samples import KERNEL, device


@pytest.mark.parametrize(("name", "table"), [("internalize.toml", ""), ("pyproject.toml", "[tool.internalize]\n")])
def test_settings_apply_from_any_subdirectory_and_flags_win(cli, monkeypatch, name, table):
    Path(name).write_text(table + 'policy = "lto"\nneed-file = "api.txt"\nstrict = true\n')
    Path("api.txt").write_text("v\n")
    os.mkdir("sub")
    monkeypatch.chdir("sub")
    device("a.ll", samples.variables(["v"]) + KERNEL)
    assert (cli("check a.ll").code, cli("check a.ll").needs("option")) == (0, {"v"})
    assert cli("check a.ll --policy amdgpu-lto").lost == {"v"}
    assert cli("check a.ll --no-config").needs("option") == set()
    warns = FIXTURES / "reports/undefined-reference/device.ll"
    assert (cli("check a.ll", warns).code, cli("check a.ll --no-strict", warns).code) == (1, 0)


def test_the_first_settings_format_still_opens(cli):
    run = cli.cd("openmp-grid-points").text("check --config settings.v1.toml", *GRID_INPUTS)
    assert (run.code, len(run.json["accepted"]), run.json["images"][0]["opt_level"]) == (0, 6, 3)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('polcy = "lto"', "did you mean 'policy'?"),
        ('need_file = ["a"]', "did you mean 'need-file'?"),
        ("strict = 1", "true or false"),
        ("llvm = 9", "14 to 23"),
        ('format = "pdf"', "format must be"),
        ("policy = ", "not valid TOML"),
    ],
)
def test_bad_settings(cli, text, message):
    Path("internalize.toml").write_text(text)
    run = cli.text("check", *GRID_INPUTS)
    assert run.code == 2
    assert message in run.err


@pytest.mark.parametrize("setting", ['preserve = ["{}:f"]', 'no-preserve = "{}:f"', 'policy = "{}:f"'])
def test_settings_never_import_code_unasked(cli, tmp_path, setting):
    module = tmp_path.name
    Path(f"{module}.py").write_text("open('ran', 'w').close()\ndef f(symbol, context): return 'yes'")
    Path("internalize.toml").write_text(setting.format(module))
    run = cli("check", *GRID_INPUTS)
    assert (run.code, Path("ran").exists()) == (2, False)
    assert "--allow-plugins" in run.err
    if setting.startswith("preserve"):
        assert (cli("check --allow-plugins", *GRID_INPUTS).code, Path("ran").exists()) == (0, True)
