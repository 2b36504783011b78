"""`explain`: says what a rule means."""

from __future__ import annotations

from argparse import Namespace

from ..base.names import did_you_mean
from ..errors import UsageError
from ..facts.rules import rule_texts
from .command import Argument, Command, Listing


def _listing(given: Namespace, _: object) -> Listing:
    summaries = {id: text.summary for id, text in rule_texts().items()}
    if given.rule is None:
        rules = [{"rule": id, "summary": summary} for id, summary in summaries.items()]
        return Listing({"rules": rules}, [(("rule", "means"), list(summaries.items()))])
    # As it is pasted from a report: error[missing-arch]:
    id = given.rule.strip().lower().rpartition("[")[2].rstrip("]:").replace("_", "-")
    if id not in summaries:
        raise UsageError(
            f"unknown rule '{given.rule}'{did_you_mean(id, list(summaries))}; known: {', '.join(summaries)}"
        )
    details = rule_texts()[id].details
    document = {"rule": id, "summary": summaries[id], "details": [{"label": k, "text": text} for k, text in details]}
    return Listing({"rules": [document]}, (), [("", f"{id}: {summaries[id]}"), *details])


COMMAND = Command(
    "explain", _listing, ("internalized", ""),
    (Argument("rule", nargs="?", metavar="RULE", help="as in error[RULE]; with none, list them all"),),
    usage="[RULE]", uses=(),
)  # fmt: skip
