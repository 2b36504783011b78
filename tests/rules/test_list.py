"""A new rule needs only its own file and a line in the list, and no shortcut can skip it."""

import pytest

from internalize import rules
from internalize.ir import reader
from internalize.rules.faults import Fault, FaultKind
from internalize.rules.rule import Rule
from tests.support.paths import GRID


def dead_callers(case):
    for name in case.simulation.inputs[0].users.get("dead_only", ()):
        yield Fault(FaultKind.SHADOWED, "it is a dead caller", ("fix",), name)


@pytest.fixture
def new_rule(monkeypatch):
    monkeypatch.setattr(rules.RULES, "_modules", [*rules.RULES._modules, "new"])
    monkeypatch.setitem(rules.RULES._loaded, "new", Rule(in_simulation=dead_callers))


@pytest.mark.parametrize("large", [0, 1 << 30])
def test_a_rule_that_allows_no_shortcut_sees_everything(cli, monkeypatch, new_rule, large):
    monkeypatch.setattr(reader, "LARGE_BITCODE", large)
    run = cli.text("check --policy lto --supplied *", GRID / "grid.22.full.bc")
    assert run.code == 1
    assert "never_called" in run.out and "it is a dead caller" in run.out
