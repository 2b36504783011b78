"""Small builds that fail, or nearly fail, as real ones have."""

import json

import pytest

from tests.support import cases


def hold(cli, check):
    run = cli("", *check["args"])
    assert run.code in (check["exit"] if isinstance(check["exit"], list) else [check["exit"]]), (check, run)
    report = run.json if run.out else {"findings": [], "images": []}
    said = (json.dumps({**report, "images": None}) + run.err).replace('\\"', '"').lower()
    for symbol in check.get("symbols", ()):
        found = [finding for finding in report["findings"] if symbol in finding["symbol"]]
        assert found, (symbol, said)
        for key in ("rule", "cause", "fix"):
            assert any(check.get(key, "") in finding[key] for finding in found), (key, found)
    assert any(text.lower() in said for text in check.get("mentions", [""])), said
    assert [text for text in check.get("never", ()) if text.lower() in said] == []
    assert len(report["images"]) == check.get("images", len(report["images"]))


@pytest.mark.parametrize("name", cases.every_case())
def test_case(cli, name):
    for check in cases.build(name):
        if "after" in check:
            cases.sh(check["after"])
        hold(cli, check)
