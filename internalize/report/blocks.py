"""Findings as a reader wants them: each cause once, with the names that it affects and its best fix."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from ..base.names import demangle, listing, plural, short_name
from ..facts.rules import rule_texts
from ..gpus.targets import with_products
from ..results import Diagnosis, Finding
from .wording import RepeatedFinding, display, grouped, place

_MOST_CAUSES, _MOST_NAMES, _MOST_EFFECTS, _MOST_ALTERNATIVES = 4, 8, 2, 2
_ABOUT_A_GPU = ("missing-arch", "runtime-refuses", "wrong-variable")
Field = tuple[str, str]


class Block(NamedTuple):
    """Findings of one rule that one fix cures. Those about a whole GPU may be in many files."""

    groups: Sequence[RepeatedFinding]
    fix: str

    @property
    def first(self) -> Finding:
        return self.groups[0].finding

    @property
    def owners(self) -> list[str]:
        return list(dict.fromkeys(owner_of(group.finding) for group in self.groups))

    def title(self) -> str:
        first, owners, template = self.first, self.owners, rule_texts()[self.first.rule].title
        if first.rule == "wrong-variable":
            return template.format(first.symbol)
        noun = "packages" if all(group.finding.package for group in self.groups) else "files"
        where = owners[0] if len(owners) == 1 else f"{len(owners):,} {noun}"
        if first.rule == "missing-arch":
            return f"{where} {'lacks' if len(owners) == 1 else 'lack'} code for {with_products(first.symbol)}"
        names = list(dict.fromkeys(group.finding.symbol for group in self.groups))
        if len(names) > 1 and first.rule in _ABOUT_A_GPU:
            return f"{where}: {template.format(listing(names, most=6))}"
        if len(names) > 1:
            return f"{where}: {_in_plural(template, len(names))}"
        name = with_products(names[0]) if first.rule in _ABOUT_A_GPU else short_name(names[0])
        return f"{where}: {template.format(name)}"

    def explains(self, diagnosis: Diagnosis) -> bool:
        if not diagnosis.causes or (cause := diagnosis.causes[0]).rule != self.first.rule:
            return False
        found = (group.finding for group in self.groups)
        return any(diagnosis.symbol == finding.symbol or finding.cause in cause.why for finding in found)

    def fields(self, *, with_targets: bool, is_abridged: bool) -> Iterator[Field]:
        if self.first.rule in _ABOUT_A_GPU:
            yield from self._of_gpu(is_abridged)
        else:
            yield from self._of_names(with_targets, is_abridged)
        findings = [group.finding for group in self.groups]
        effects = dict.fromkeys(_nameless(f.effect, f) if len(findings) > 1 else f.effect for f in findings)
        yield from (("effect", effect) for effect in list(effects)[: _MOST_EFFECTS if is_abridged else None])
        yield from fix_fields([self.fix, *self._alternatives()], is_abridged)

    def _of_gpu(self, is_abridged: bool) -> Iterator[Field]:
        causes = list(dict.fromkeys(group.finding.cause for group in self.groups))
        yield from (("cause", cause) for cause in (causes[:1] if is_abridged else causes))
        if is_abridged and len(causes) > 1:
            files = [str(group.finding.program) for group in self.groups[1:]]
            yield "also in", listing(self.owners[1:] or files, most=_MOST_NAMES)

    def _of_names(self, with_targets: bool, is_abridged: bool) -> Iterator[Field]:
        by_cause: dict[tuple[str, tuple[str, ...]], list[RepeatedFinding]] = {}
        for group in self.groups:
            cause = _nameless(group.finding.cause, group.finding) if len(self.groups) > 1 else group.finding.cause
            by_cause.setdefault((cause, group.targets), []).append(group)
        shown = list(by_cause.items())[: _MOST_CAUSES if is_abridged else None]
        for (cause, targets), groups in shown:
            yield from self._names(groups, is_abridged)
            if with_targets and targets not in ((), (self.first.symbol,)):
                yield (
                    "on",
                    listing([with_products(t) for t in targets] if len(targets) == 1 else list(targets), most=12),
                )
            yield "cause", cause
        if hidden := len(self.groups) - sum(len(groups) for _, groups in shown):
            yield "", f"and {plural(hidden, 'more name')} with other causes; --all shows them"
        yield (
            "needed by",
            self.first.needed_by + (", and others" if len({g.finding.needed_by for g in self.groups}) > 1 else ""),
        )

    def _names(self, groups: Sequence[RepeatedFinding], is_abridged: bool) -> Iterator[Field]:
        findings = [group.finding for group in groups]
        if not is_abridged:
            yield from (("name", display(finding.symbol) + _at(finding)) for finding in findings)
        elif len(self.groups) > 1:
            counts = Counter(_family(finding, is_one_of_many=len(findings) > _MOST_NAMES) for finding in findings)
            names = [name if count == 1 else f"{name} ({count:,} of them)" for name, count in counts.items()]
            yield "names" if len(findings) > 1 else "name", listing(names, most=_MOST_NAMES)
        else:
            yield "symbol", findings[0].symbol if demangle(findings[0].symbol) != findings[0].symbol else ""
            yield "source", place(findings[0].location) if _at(findings[0]) and findings[0].location else ""

    def _alternatives(self) -> Iterator[str]:
        if self.first.rule in _ABOUT_A_GPU:
            yield from fixes_of(self.first)[1:]
            return
        counts = Counter(fix for group in self.groups for fix in _shared_fixes(group.finding, len(self.groups)))
        others = (fix for fix in counts if fix != self.fix)
        yield from (fix if counts[fix] == len(self.groups) else f"for {counts[fix]:,} of them, {fix}" for fix in others)


def fixes_of(finding: Finding) -> Sequence[str]:
    return finding.fixes or [finding.fix]


def _shared_fixes(finding: Finding, among: int) -> list[str]:
    return [_nameless(fix, finding) if among > 1 else fix for fix in fixes_of(finding)]


def fix_fields(fixes: Sequence[str], is_abridged: bool) -> Iterator[Field]:
    yield "fix", fixes[0]
    yield from (("or", fix) for fix in fixes[1 : 1 + _MOST_ALTERNATIVES if is_abridged else None])


def owner_of(finding: Finding) -> str:
    return str(finding.package or finding.program or finding.file)


def blocks(findings: Iterable[Finding]) -> list[Block]:
    """Errors come first."""
    kinds: dict[tuple[object, ...], list[RepeatedFinding]] = {}
    for group in grouped(findings):
        f = group.finding
        about = f.fix if f.rule == "runtime-refuses" else f.symbol  # One format may be refused on several GPUs.
        subject = (about, f.effect, bool(f.package)) if f.rule in _ABOUT_A_GPU else (owner_of(f), f.policy)
        kinds.setdefault((f.severity, f.rule, *subject), []).append(group)
    return [block for groups in kinds.values() for block in _by_fix(groups)]


def _by_fix(groups: list[RepeatedFinding]) -> Iterator[Block]:
    """The fix that cures the most comes first. Of equals, that is the one that the findings list first."""
    if groups[0].finding.rule in _ABOUT_A_GPU:
        yield Block(groups, fixes_of(groups[0].finding)[0])
        return
    cured: dict[str, list[int]] = {}
    for at, group in enumerate(groups):
        for fix in _shared_fixes(group.finding, len(groups)):
            cured.setdefault(fix, []).append(at)
    done: set[int] = set()
    for fix in sorted(cured, key=lambda fix: -len(cured[fix])):
        if left := [at for at in cured[fix] if at not in done]:
            done.update(left)
            yield Block([groups[at] for at in left], fix)


def _in_plural(template: str, count: int) -> str:
    text = template.format(f"{count:,} names")
    return re.sub(r"(?<=names) is\b|(?<=which) is\b", " are", text).replace("names differs", "names differ")


def _at(finding: Finding) -> str:
    return f" ({place(finding.location)})" if finding.location and finding.location.line else ""


def _family(finding: Finding, *, is_one_of_many: bool) -> str:
    """`gemv<...>` for each instance of a C++ template, and `Cijk_Ailk_Bljk_SB_...` for Tensile's tunings."""
    if is_one_of_many and (tuned := re.match(r"Cijk_\w+?_(?=MT\d)", finding.symbol)):
        return tuned[0] + "..."
    instance = is_one_of_many and re.match(r"(?:\w+ )*((?:\(anonymous namespace\)|[\w:])+)<", demangle(finding.symbol))
    return f"{instance[1]}<...>" if instance else short_name(finding.symbol) + _at(finding)


def _nameless(text: str, finding: Finding) -> str:
    if finding.symbol not in text or finding.symbol == finding.arch:
        return text
    # A short name such as `a` or `it` is also a word, so only one that is quoted or has a suffix is replaced.
    return text.replace(f' {finding.symbol}"', ' NAME"').replace(f" {finding.symbol}.kd", " NAME.kd")
