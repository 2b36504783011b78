"""`reduce`: the smallest IR in which two policies still differ on one symbol, as a lit test."""

from __future__ import annotations

import os
from collections.abc import Sequence

from ...base.fork_lock import turn
from ...base.names import did_you_mean, encode
from ...base.textio import STDIN, PathLike, refuse_to_overwrite, write_atomically
from ...base.typed_names import Names
from ...errors import UsageError
from ...inputs.outcomes import Unchecked
from ...options import Options
from ...policy.policies import Policy
from ...programs import needs as image_needs
from ...programs.images import SimulatedImage
from ...results import Report
from ...simulation import fates
from ..analysis import Analysis
from ..command import DEFAULTS, INPUTS, Argument, Command, policy_names
from .lit import lit_test, why_not_real
from .search import Reducer


@turn()
def reduce(
    symbol: str,
    inputs: Sequence[PathLike],
    options: Options = DEFAULTS,
    *,
    policies: Sequence[str | Policy],
    output: PathLike | None = None,
) -> Report:
    """Makes a lit test for a symbol that one of two policies exports and the other does not."""
    if not isinstance(policies, list | tuple) or len(policies) != 2:
        raise UsageError("reduce takes two policies, as in --policy lto,amdgpu-lto")
    analysis = Analysis.of(COMMAND, inputs, options)
    report, links = analysis.report, analysis.only_links()
    if output is not None:
        refuse_to_overwrite(output, report.files)
    if report.unchecked:
        return report.build()  # The difference could lie in the part that was not read.
    found = [(image, name) for image in links for name in Names(image.link.defined).needed(symbol)]
    if not (found := [(image, name) for image, name in found if name in image.link.defined]):
        known = [name for image in links for name in image.link.defined]
        raise UsageError(f"no input defines {symbol}{did_you_mean(symbol, known)}")
    tests = (_reduced(analysis, image, name, policies) for image, name in found)
    if not (test := next(filter(None, tests), "")):
        return report.build()
    report.unchecked.clear()  # Those were about other targets.
    if output is not None and output != STDIN:
        write_atomically(output, encode(test))
        report.written.append(os.fspath(output))
    return report.build(test=test)


def _reduced(analysis: Analysis, image: SimulatedImage, symbol: str, policies: Sequence[str | Policy]) -> str | None:
    link, report = image.link, analysis.report
    pipelines = [analysis.pipelines.pipeline(link, policy) for policy in policies]
    needs = {need.symbol for need in image_needs.of_link(image, pipelines[0].llvm)}
    reducer = Reducer(link, symbol, pipelines, needs, analysis.options)
    first, second, *controls = reducer.outcomes
    if first.is_exported == second.is_exported:
        both = " and ".join(pipeline.policy.name for pipeline in pipelines)
        verb = "export" if first.is_exported else "lose"
        report.add([Unchecked(image.origin, f"{both} both {verb} {symbol}, so there is no difference to reduce")])
        return None
    if not (sources := reducer.run()):
        report.add([Unchecked(image.origin, "the difference comes from the link command, and not from the IR alone")])
        return None
    obstacles = filter(None, (why_not_real(pipeline, link) for pipeline in pipelines))
    report.add(f"{obstacle}, so the test has no RUN lines for that half" for obstacle in obstacles)
    if controls and not any(control.is_exported for control in controls):
        report.notes.append(f"{symbol} is lost even if the Internalize pass preserves it")
    reasons = (next(r.reason for r in fates.simulated(each) if r.name == symbol) for each in reducer.simulate(sources))
    return lit_test(sources, symbol, link, list(zip(pipelines, (first, second), reasons, strict=False)))


COMMAND = Command(
    "reduce",
    lambda given, options: reduce(
        given.symbol, given.inputs, options, policies=policy_names(given.policies), output=given.test
    ),
    ("grid_points grid.o --policy lto,amdgpu-lto -o test.ll",),
    (
        Argument("symbol", metavar="SYMBOL", help="a name that one policy exports and the other does not"),
        INPUTS,
        Argument("--policy", dest="policies", action="append", required=True, help="the two policies, as A,B"),
        Argument("-o", "--output", dest="test", metavar="FILE", help="write the test here; default: print it"),
    ),
    "SYMBOL INPUT... --policy A,B", view="test",
)  # fmt: skip
