"""Imports point towards the model, only ir/llvm.py imports llvmlite, and only cli/ prints."""

import ast
from importlib.util import resolve_name

import pytest

from internalize.commands import SUMMARIES
from tests.support.paths import ROOT

LAYERS = """
    errors base facts gpus model policy producers options results
    containers ir passes link_commands device host indexes inputs programs simulation
    rules resolution diagnosis jobs commands report api cli __main__ __init__
""".split()  # noqa: SIM905
COMMANDS = {name.replace("-", "_") for name in SUMMARIES}


def imports(tree, package):
    """The full name of everything that is imported, however the import is written."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            module = resolve_name("." * node.level + (node.module or ""), package)
            yield from (f"{module}.{alias.name}" for alias in node.names)


def faults(path, source):
    own = path.removesuffix(".py").split("/")
    tree = ast.parse(source)
    for name in imports(tree, ".".join(["internalize", *own[:-1]])):
        top, *parts = name.split(".")
        if top == "llvmlite" and own != ["ir", "llvm"]:
            yield name
        elif top == "internalize" and parts != ["__version__"]:
            upwards = not parts or parts[0] not in LAYERS or LAYERS.index(parts[0]) > LAYERS.index(own[0])
            sideways = parts[:1] == own[:1] == ["commands"] and parts[1] in COMMANDS - {own[1]}
            if upwards or sideways:
                yield name
    if own[0] != "cli":
        yield from (node.id for node in ast.walk(tree) if isinstance(node, ast.Name) and node.id == "print")


def test_the_package_keeps_its_layers():
    package = ROOT / "internalize"
    files = {str(path.relative_to(package)): path.read_text() for path in package.rglob("*.py")}
    assert [(path, fault) for path, source in files.items() for fault in faults(path, source)] == []


@pytest.mark.parametrize(
    ("path", "source"),
    [
        ("passes/lto.py", "from llvmlite import binding"),
        ("passes/lto.py", "import os, llvmlite.binding"),
        ("passes/lto.py", "from internalize.rules import RULES"),
        ("passes/lto.py", "import internalize.rules"),
        ("passes/lto.py", "import internalize"),
        ("passes/lto.py", "def f():\n from .. import api"),
        ("host/elf/memory.py", "from ...inputs.load import load"),
        ("commands/why.py", "from .check import check"),
        ("api.py", "print(1)"),
    ],
)
def test_each_way_to_break_them_is_seen(path, source):
    assert len(list(faults(path, source))) == 1
