import subprocess
import tomllib
from pathlib import Path

import pytest

from tests.support.paths import COMMAND, GRID_FLAGGED, GRID_INPUTS, GRID_LOST, ROOT

EXAMPLE = ROOT / "examples/plugin"


@pytest.fixture
def installed(tmp_path):
    """Runs the command with the example's entry points, as its pyproject.toml declares them."""
    groups = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["entry-points"]
    info = tmp_path / "keep_tables-1.0.dist-info"
    info.mkdir()
    (info / "METADATA").write_text("Name: keep-tables\nVersion: 1.0\n")
    sections = (f"[{g}]\n" + "".join(f"{k} = {v}\n" for k, v in points.items()) for g, points in groups.items())
    (info / "entry_points.txt").write_text("".join(sections))

    def run(*arguments, importable=True):
        path = ":".join(map(str, [ROOT, tmp_path, *[EXAMPLE] * importable]))
        return subprocess.run([*COMMAND, *arguments], env={"PYTHONPATH": path}, capture_output=True, text=True)

    return run


@pytest.mark.parametrize("option", ["--preserve=constant-tables", "--policy=amdgpu-tables"])
def test_the_example_through_its_entry_points(installed, option):
    assert "5 of 13 host symbols" in installed("check", "--policy=amdgpu-lto", option, *GRID_INPUTS).stdout


def test_a_plugin_is_listed_but_not_imported_until_it_is_named(installed):
    listing = installed("policies", importable=False)
    assert listing.returncode == 0
    assert "constant-tables" in listing.stdout
    assert "amdgpu-tables" in listing.stdout
    assert installed("check", *GRID_FLAGGED, importable=False).returncode == 1
    assert installed("check", "--preserve=constant-tables", *GRID_FLAGGED, importable=False).returncode == 3


def test_a_function_named_on_the_command_line(cli):
    run = cli.cd(EXAMPLE)("check --preserve keep_tables:constant_tables", *GRID_FLAGGED)
    assert run.lost == GRID_LOST - {"table"}


@pytest.mark.parametrize(
    ("module", "source", "message"),
    [
        ("raises", "def f(symbol, context): return 1 / 0", "ZeroDivisionError"),
        ("exits", "def f(symbol, context): raise SystemExit(0)", "SystemExit"),
        ("answers_true", "def f(symbol, context): return True", "not a reason or None"),
        ("broken", "def f(:", "SyntaxError"),
        ("lacks_f", "", "AttributeError"),
        ("not_callable", "f = 1", "not a predicate"),
    ],
)
@pytest.mark.parametrize("jobs", [1, 2])
def test_a_faulty_plugin_gives_exit_3_and_its_name(cli, module, source, message, jobs):
    Path(f"{module}.py").write_text(source)
    run = cli(f"check --preserve {module}:f --policy generic -j {jobs}", ROOT / "fixtures/hip-basic/rdc-main.22.old.o")
    assert run.code == 3
    assert f"{module}:f" in run.err
    assert message in run.err
