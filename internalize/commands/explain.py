"""`explain`: says what a rule means."""

from __future__ import annotations

from argparse import Namespace

from ..base.names import did_you_mean
from ..base.tables import read_table
from ..errors import UsageError
from ..rules import by_id
from .command import Argument, Command, Listing


def explanations() -> dict[str, list[tuple[str, str]]]:
    """For each rule, its labelled sentences."""
    found: dict[str, list[tuple[str, str]]] = {rule: [] for rule in by_id()}
    for row in read_table(__file__, "explain.txt"):
        found[row["rule"]].append((row["label"], row["text"]))
    return found


def _listing(given: Namespace, _: object) -> Listing:
    summaries = {id: rule.summaries[id] for id, rule in by_id().items()}
    if given.rule is None:
        rules = [{"rule": id, "summary": summary} for id, summary in summaries.items()]
        return Listing({"rules": rules}, [(("rule", "means"), list(summaries.items()))])
    # As it is pasted from a report: error[missing-arch]:
    id = given.rule.strip().lower().rpartition("[")[2].rstrip("]:").replace("_", "-")
    if id not in summaries:
        raise UsageError(
            f"unknown rule '{given.rule}'{did_you_mean(id, list(summaries))}; known: {', '.join(summaries)}"
        )
    details = explanations()[id]
    document = {"rule": id, "summary": summaries[id], "details": [{"label": k, "text": text} for k, text in details]}
    return Listing({"rules": [document]}, (), [("", f"{id}: {summaries[id]}"), *details])


COMMAND = Command(
    "explain", _listing, ("internalized", ""),
    (Argument("rule", nargs="?", metavar="RULE", help="as in error[RULE]; with none, list them all"),),
    usage="[RULE]", uses=(),
)  # fmt: skip
