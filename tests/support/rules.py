"""The manual's page of rules: `python -m tests.support.rules > docs/rules.md`."""

from internalize.commands.explain import explanations
from internalize.rules import by_id

_START = """# Rules

Each finding has a rule, whose id is the same in every format and in baselines. `internalize explain RULE` prints these
entries, and the page is made from [explain.txt](../internalize/commands/explain.txt).

A finding is an error, except in the cases marked **Warning**. Those fail only under `--strict`. Under **Rests on**,
"observed" means that a test sees the failure with the real runtime or tool, and "read" that it follows from the source.
"""


def page():
    lines = [_START]
    for rule, details in explanations().items():
        lines += [f"## `{rule}`", "", by_id()[rule].summaries[rule], ""]
        lines += [*(f"- **{label.capitalize()}:** {text}" for label, text in details), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
