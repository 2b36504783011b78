"""Orders the suspects for one message, and says how certain the first is."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Sequence, Set
from typing import NamedTuple

from ..model import NestedPath, Package
from ..results import Cause, Certainty
from ..rules.faults import Fault
from ..rules.fixes import worded
from .known_causes import IN_THE_INPUTS, KNOWN_CAUSES, OTHER_CODE, Fit, Step
from .messages import LoggedFailure
from .suspects import Basis, Suspect
from .symptoms import Runtime, Symptom

_MOST_SHOWN = 5
Seen = set[tuple[Symptom, Runtime | None]]


class Ranking(NamedTuple):
    suspects: Sequence[Suspect] = ()
    """The likeliest first."""
    certainty: Certainty = "possible"
    """Of the first."""
    faults: Sequence[Fault] = ()
    """The faults in the inputs that explain the message. If there is none, it is not explained."""

    @property
    def is_confirmed(self) -> bool:
        return self.certainty == "confirmed"

    def causes(self, taken: Set[str], package_of: Callable[[NestedPath], Package | None]) -> tuple[Cause, ...]:
        """`taken` are the next steps that would add nothing."""

        def row(suspect: Suspect, certainty: Certainty) -> Cause:
            kinds, file = [fault.kind for fault in suspect.faults] or suspect.cause.kinds, suspect.file
            steps = () if self.is_confirmed else (suspect.to_confirm or suspect.cause.to_confirm, Step.RUN)
            step = next((str(step) for step in steps if step not in taken), None)
            rule, fix = kinds[0].rule if kinds else None, worded(suspect.fixes)
            path, package = (str(file), package_of(file)) if file else (None, None)
            return Cause(rule, certainty, suspect.why, fix, step, path, package, tuple(map(str, suspect.fixes)))

        # `run` has read all that the job loaded, so other code is only a last resort.
        shown = [s for at, s in enumerate(self.suspects) if not (at and Step.RUN in taken and s.cause is OTHER_CODE)]
        return tuple(row(suspect, "possible" if at else self.certainty) for at, suspect in enumerate(shown))


class _Scored(NamedTuple):
    suspect: Suspect
    unpredicted: int
    """How many of the log's other messages it cannot give."""
    is_rare: bool
    """It gives this message only sometimes."""

    @property
    def is_doubtful(self) -> bool:
        return self.is_rare or self.suspect.basis is not Basis.PROVEN

    def order(self) -> tuple[int, ...]:
        """Code that was not given fits any log, so it comes last."""
        cause, basis = self.suspect.cause, self.suspect.basis
        is_guess = basis is not Basis.PROVEN
        return cause is OTHER_CODE, self.unpredicted, is_guess, self.is_rare, basis, KNOWN_CAUSES.index(cause)


def rank(
    suspects: Iterable[Suspect],
    failure: LoggedFailure,
    others: Sequence[LoggedFailure],
    *,
    has_file: bool,
    has_run: bool,
) -> Ranking:
    """`others` are the log's messages about the same GPU. `has_file` says that one of them names an input.

    `has_run` says that the job is known to have loaded the code that the suspects lie in.
    """
    scored = _scored(suspects, failure, {(other.symptom, other.runtime) for other in others})
    if not scored:
        return Ranking()
    best, basis = scored[0], scored[0].suspect.basis
    rivals = [other for other in scored[1:] if _is_rival(other.suspect, best.suspect, failure)]
    is_weak = best.is_rare or (failure.is_hint and basis is not Basis.PROVEN)
    stands_alone = bool(best.suspect.faults) and not (best.unpredicted or is_weak) and all(r.is_rare for r in rivals)
    # Without the file, a guess at the machine could also be wrong because the message is about other code.
    is_about_inputs = has_file or (best.suspect.is_in_the_inputs and not failure.file)
    if stands_alone and is_about_inputs and not (rivals and best.is_doubtful):
        return _sole(best.suspect, has_run=has_run or has_file)
    return _unconfirmed(scored, "likely" if _is_likely(scored, is_weak) else "possible", stands_alone)


def _sole(suspect: Suspect, *, has_run: bool) -> Ranking:
    if suspect.is_in_one_place and (has_run or not suspect.file):
        return Ranking([suspect], "confirmed", suspect.faults)
    certainty: Certainty = "likely" if suspect.is_in_the_inputs else "possible"
    return Ranking([suspect._replace(to_confirm=Step.RUN)], certainty, suspect.faults)


def _is_likely(scored: Sequence[_Scored], is_weak: bool) -> bool:
    """A guess never is, unless the message has no other cause."""
    best = scored[0].suspect
    if best.is_in_the_inputs:
        return best.basis is Basis.PROVEN or not is_weak
    return not is_weak and not best.file and all(other.suspect.cause is OTHER_CODE for other in scored[1:])


def _unconfirmed(scored: Sequence[_Scored], certainty: Certainty, first_stands_alone: bool) -> Ranking:
    shown = [item.suspect for item in scored[:_MOST_SHOWN]]
    explaining = (s for s in shown if s.is_in_the_inputs or (s is shown[0] and first_stands_alone))
    return Ranking(shown, certainty, [fault for suspect in explaining for fault in suspect.faults])


def _scored(suspects: Iterable[Suspect], failure: LoggedFailure, seen: Seen) -> list[_Scored]:
    """The suspects that can give the message, and that predict the rest of the log as well as any does."""
    symptoms = {symptom for symptom, _ in seen}
    suspects = [s._replace(basis=Basis.PROVEN) if s.faults and s.cause.proof in symptoms else s for s in suspects]
    # Several proven faults may each explain a part of the log. Any other suspect has to explain all of it.
    proven = [suspect for suspect in suspects if suspect.basis is Basis.PROVEN]
    unexplained = {message for message in seen if all(_fit(s, *message) is not Fit.USUALLY for s in proven)}
    scored = []
    for suspect in suspects:
        if fit := _fit(suspect, failure.symptom, failure.runtime):
            to_predict = unexplained if suspect.basis is Basis.PROVEN else seen
            unpredicted = sum(_fit(suspect, *message) is Fit.NEVER for message in to_predict)
            scored.append(_Scored(suspect, unpredicted, fit is Fit.SOMETIMES))
    scored.sort(key=_Scored.order)
    return [item for item in scored if item.unpredicted <= scored[0].unpredicted]


def _fit(suspect: Suspect, symptom: Symptom, runtime: Runtime | None) -> Fit:
    return suspect.cause.fit(symptom, runtime or suspect.runtime)


def _is_rival(other: Suspect, best: Suspect, failure: LoggedFailure) -> bool:
    """A cause outside the inputs counts only against a guess, or where the message has many causes."""
    if other.cause in IN_THE_INPUTS:
        return True
    return other.cause is not OTHER_CODE and (failure.symptom.can_be_any_bug or not best.is_in_the_inputs)
