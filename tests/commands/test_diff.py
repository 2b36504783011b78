"""`diff`."""

import pytest

from tests.support import samples
from tests.support.paths import GRID, GRID_LOST, HIP
from tests.support.samples import device


def changes(run, kind):
    return {change["symbol"] for change in run.json["changes"] if change["change"] == kind}


def test_diff_of_two_builds(cli):
    run = cli.cd("openmp-grid-points")("diff app-normal app-flag")
    assert (run.code, changes(run, "lost"), run.findings.keys()) == (1, GRID_LOST, GRID_LOST)
    back = cli("diff app-flag app-normal")
    assert (back.code, changes(back, "gained")) == (0, GRID_LOST)


@pytest.mark.parametrize("build", [GRID / "app-flag", GRID / "grid.22.o", HIP / "broken", HIP / "main.gfx90a.co"])
def test_a_build_against_itself(cli, build):
    run = cli("diff", build, build)
    assert (run.code, run.json["changes"], run.json["findings"]) == (0, [], [])


def test_diff_against_a_saved_report(cli):
    for name in ("normal", "flag"):
        cli(f"check -o {name}.json", GRID / f"app-{name}")
    assert cli("diff normal.json", GRID / "app-flag").findings.keys() == GRID_LOST
    assert cli("diff normal.json flag.json").findings.keys() == GRID_LOST
    assert cli("diff", GRID / "app-normal", "normal.json").code == 0
    cli("check absent -o failed.json", GRID / "app-normal")
    assert cli("diff failed.json normal.json").code == 3


def test_diff_of_a_library_goes_by_its_exports(cli):
    device("old.ll", samples.variables(["a", "b", "_ZL1s.static.1f"]))
    device("new.ll", samples.variables(["a", "c", "_ZL1s.static.2e"]))
    run = cli("diff old.ll new.ll --policy lto")
    assert (run.code, changes(run, "lost"), changes(run, "gained")) == (1, {"b"}, {"c"})


def test_a_name_that_the_host_stopped_needing_is_not_lost(cli):
    run = cli("diff", HIP / "libtwo.22.so", HIP / "app")
    assert (run.code, changes(run, "dropped")) == (0, {"_Z11second_stepv", "second_used", "second_unused"})


def test_a_target_that_vanished(cli):
    assert cli("diff", HIP / "app", HIP / "main.aarch64.o").rules == {("missing-arch", "gfx1100")}


def test_the_first_report_format_still_opens(cli):
    assert cli("diff", GRID / "report.v1.json", GRID / "app-flag").findings.keys() == GRID_LOST


def test_options_are_honoured_or_refused_with_saved_reports(cli):
    cli("check -o lto.json --policy lto", GRID / "grid.22.o")
    cli("symbols -o all.json", GRID / "app-normal")
    assert cli("diff lto.json lto.json --policy lto").code == 0
    assert cli("diff lto.json lto.json --policy generic").code == 2
    assert cli("diff lto.json lto.json --keep x").code == 2
    assert cli("diff lto.json lto.json --need grid_points --require-arch gfx90a").code == 0
    assert cli("diff all.json all.json --need grid_points").code == 0
    assert cli("diff all.json all.json --need absent").rules == {("missing", "absent")}
    assert cli("diff all.json", GRID / "app-normal").code == 0
