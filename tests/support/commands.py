"""The manual's page of commands: `python -m tests.support.commands > docs/commands.md`."""

from internalize.cli.parser import command_parser
from internalize.commands import SUMMARIES, named

_START = """# Commands

This page is made from the tool's own parser, and `internalize COMMAND --help` prints the same facts.
A switch such as `--strict` has an opposite, `--no-strict`, which overrides a [settings file](gate.md#settings).
"""


def _options(parser):
    """Each as its cells of a table."""
    for action in (action for action in parser._actions if action.option_strings and action.dest != "help"):
        if action.nargs == 0:
            yield f"`{action.option_strings[0]}`", action.help
        else:
            value = action.metavar or action.dest.upper()
            yield f"`{', '.join(action.option_strings)} {value}`", action.help


def page():
    parsers = {name: command_parser(named(name)) for name in SUMMARIES}
    users = {}
    for name, parser in parsers.items():
        for option in _options(parser):
            users.setdefault(option, []).append(name)
    lines = [_START]
    for name, parser in parsers.items():
        command = named(name)
        examples = "".join(f"internalize {name} {example}".strip() + "\n" for example in command.examples)
        formats = ", ".join(f"`{format}`" for format in command.formats)
        lines += [
            f"## `{f'{name} {command.usage}'.strip()}`",
            "",
            f"{parser.description} Its formats are {formats}.",
            "",
        ]
        lines.append(f"```sh\n{examples}```\n")
        if own := [f"| {flag} | {meaning} |" for (flag, meaning), names in users.items() if names == [name]]:
            lines += ["| Option | Meaning |", "|---|---|", *own, ""]
    lines += ["## Options of several commands", "", "| Option | Meaning | Commands |", "|---|---|---|"]
    for (flag, meaning), names in users.items():
        others = [name for name in SUMMARIES if name not in names]
        which = "all but " + ", ".join(others) if len(others) < len(names) else ", ".join(names)
        if len(names) > 1:
            lines.append(f"| {flag} | {meaning} | {which if others else 'all'} |")
    return "\n".join(lines) + "\n"


if __name__ == "__main__":
    print(page(), end="")
