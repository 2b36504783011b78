import json
import os
import sys
from dataclasses import dataclass

import pytest
from hypothesis import HealthCheck, settings

from internalize.cli.main import main

from .support.paths import FIXTURES

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--long", action="store_true", help="also the comparisons with real tools, and the long runs")


def pytest_collection_modifyitems(config, items):
    def is_long(item):
        return any(m.name == "long" or m.kwargs.get("reason", "").startswith("needs") for m in item.iter_markers())

    if not config.getoption("--long"):
        config.hook.pytest_deselected(items=list(filter(is_long, items)))
        items[:] = [item for item in items if not is_long(item)]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and os.environ.get("NO_SKIPS"):
        report.outcome = "failed"
        report.longrepr = f"skipped, which NO_SKIPS forbids: {report.longrepr[-1]}"
    return report


@pytest.fixture(autouse=True)
def _tracebacks(monkeypatch):
    """An exception that the command line would report as unexpected fails the test."""
    monkeypatch.setenv("INTERNALIZE_TRACEBACK", "1")
    monkeypatch.delenv("COLUMNS", raising=False)  # Reports then have the width that they have in a pipe.


@dataclass
class Run:
    code: int
    out: str
    err: str

    @property
    def json(self):
        return json.loads(self.out)

    def needs(self, *sources):
        listed = (need for image in self.json["images"] for need in image["needs"])
        return {need["symbol"] for need in listed if not sources or need["source"] in sources}

    @property
    def lost(self):
        return {need["symbol"] for image in self.json["images"] for need in image["needs"] if not need["resolvable"]}

    @property
    def findings(self):
        return {finding["symbol"]: finding for finding in self.json["findings"]}

    @property
    def rules(self):
        return {(finding["rule"], finding["symbol"]) for finding in self.json["findings"]}

    @property
    def symbols(self):
        return {row["name"]: row for image in self.json["images"] for row in image["symbols"]}


class Cli:
    """Runs the command line in this process. The first argument is split at spaces; the rest are not."""

    def __init__(self, capsys, monkeypatch):
        self._capsys = capsys
        self._monkeypatch = monkeypatch

    def cd(self, folder):
        self._monkeypatch.chdir(FIXTURES / folder)
        return self

    def text(self, command, *more):
        try:
            code = main([*command.split(), *map(str, more)])
        except SystemExit as exit:
            code = exit.code
        return Run(code, *self._capsys.readouterr())

    def __call__(self, command, *more):
        return self.text(command, *more, "--format", "json")


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sys.path", list(sys.path))
    return Cli(capsys, monkeypatch)
