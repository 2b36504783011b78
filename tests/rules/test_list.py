"""A new rule needs only its own file and a line in the list, and no shortcut can skip it."""

import pytest

import internalize
from internalize import rules
from internalize.ir import reader
from internalize.rules.rule import Rule
from tests.support.paths import GRID


def dead_callers(case):
    for name in case.simulation.inputs[0].users.get("dead_only", ()):
        yield internalize.Finding("dead-caller", "error", name, "", "", "cause", "effect", "fix")


@pytest.fixture
def new_rule(monkeypatch):
    rule = Rule(summaries={"dead-caller": "A test."}, title="{} is a dead caller", in_simulation=dead_callers)
    monkeypatch.setattr(rules.RULES, "_modules", [*rules.RULES._modules, "new"])
    monkeypatch.setitem(rules.RULES._loaded, "new", rule)
    rules.by_id.cache_clear()
    yield
    rules.by_id.cache_clear()


@pytest.mark.parametrize("large", [0, 1 << 30])
def test_a_rule_that_allows_no_shortcut_sees_everything(cli, monkeypatch, new_rule, large):
    monkeypatch.setattr(reader, "LARGE_BITCODE", large)
    run = cli.text("check --policy lto --supplied *", GRID / "grid.22.full.bc")
    assert run.code == 1
    assert "error[dead-caller]: never_called is a dead caller" in run.out
