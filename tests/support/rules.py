"""The manual's page of rules: `python -m tests.support.rules > docs/rules.md`."""

from internalize.facts.rules import rule_texts

_START = """# Rules

Each finding has a rule, whose id is the same in every format and in baselines. `internalize explain RULE` prints these
entries, and the page is made from [rules.txt](../internalize/facts/rules.txt).

A finding is an error, except in the cases marked **Warning**. Those fail only under `--strict`. Under **Rests on**,
"observed" means that a test sees the failure with the real runtime or tool, and "read" that it follows from the source.
"""


def page():
    lines = [_START]
    for rule, (_, summary, details) in rule_texts().items():
        lines += [f"## `{rule}`", "", summary, ""]
        lines += [*(f"- **{label.capitalize()}:** {text}" for label, text in details), ""]
    return "\n".join(lines)


if __name__ == "__main__":
    print(page(), end="")
