"""Orders the suspects for one message, and says how certain the first is."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import NamedTuple

from ..results import Cause, Certainty, Finding
from .faults import FAULTS, OUTSIDE
from .messages import Failure
from .suspects import Suspect

_ORDER = {name: at for at, name in enumerate((*FAULTS, *OUTSIDE))}
_MOST = 5
_AMBIGUOUS = ("crash", "bad-value", "null-fault")
"""An ordinary bug gives these too, even in a program that has a fault."""


class Verdict(NamedTuple):
    causes: tuple[Cause, ...]
    findings: Sequence[Finding]
    """The faults in the inputs that explain the message. If there is none, it is not explained."""

    @property
    def is_confirmed(self) -> bool:
        return bool(self.causes) and self.causes[0].certainty == "confirmed"


class _Score(NamedTuple):
    """Lower is likelier."""

    unpredicted: int
    is_doubtful: bool
    is_rare: bool
    doubts: int
    order: int


def rank(suspects: Iterable[Suspect], failure: Failure, company: Sequence[Failure], *, has_file: bool) -> Verdict:
    """`company` holds the log's messages. A cause has to predict them all, but sure faults may share that."""
    signs = {(other.sign, other.runtime) for other in company}
    suspects = [s._replace(doubts=0) if s.fault.proof in dict(signs) and s.findings else s for s in suspects]
    sure = [s for s in suspects if not s.doubts]
    left = {(sign, own) for sign, own in signs if all(s.fault.gives(sign, own or s.language) < 2 for s in sure)}
    scored = []
    for s in suspects:
        if strength := s.fault.gives(failure.sign, failure.runtime or s.language):
            unpredicted = sum(not s.fault.gives(sign, own or s.language) for sign, own in (signs if s.doubts else left))
            is_rare, order = strength < 2, _ORDER[s.fault.name]
            scored.append((_Score(unpredicted, s.doubts > 0 or is_rare, is_rare, s.doubts, order), s))
    if not scored:
        return Verdict((), ())
    # Code that was not given fits any log, so it comes last and rules nothing out.
    scored.sort(key=lambda pair: (pair[1].fault.name == "other-code", pair[0]))
    scored = [(score, s) for score, s in scored if score.unpredicted <= scored[0][0].unpredicted]
    (best, first), others = scored[0], scored[1:]
    rivals = [
        score
        for score, s in others
        if s.fault.name in FAULTS or (s.fault.name != "other-code" and (failure.sign in _AMBIGUOUS or best.doubts > 1))
    ]
    is_weak = best.is_rare or (failure.is_hint and best.doubts > 0)
    stands_alone = bool(first.findings) and not (best.unpredicted or is_weak) and all(s.is_rare for s in rivals)
    is_confirmed = stands_alone and not (rivals and best.is_doubtful)
    # A guess at the machine could also be wrong because the message is about code that was not given.
    is_confirmed &= (best.doubts < 2 or has_file) and (has_file or not failure.file)
    kept = [first] if is_confirmed else [s for _, s in scored[:_MOST]]
    certainty: Certainty = "confirmed" if is_confirmed else "possible" if is_weak and best.doubts else "likely"
    causes = (
        Cause(s.fault.rule, "possible" if at else certainty, s.why, s.fix, None if is_confirmed else s.fault.to_confirm)
        for at, s in enumerate(kept)
    )
    real = (s for s in kept if s.doubts < 2 or (s is first and stands_alone))
    return Verdict(tuple(causes), [finding for s in real for finding in s.findings])
