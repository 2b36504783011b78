"""The text report, in the manner of a compiler's diagnostics."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from ..base.names import demangle, plural
from ..commands import named
from ..results import Comparison, Difference, Image, Report, Story
from . import corpus, wording
from .gpu_table import GpuTable
from .terminal import Page
from .wording import RepeatedFinding, display

_IMAGES_NAMED = 4


def render(report: Report, *, colour: bool = False, limit: int | None = None, problems: bool = True) -> str:
    """`problems` is False where the caller prints them elsewhere."""
    page = Page(colour=colour, limit=limit)
    view = named(report.command).view
    verdict = wording.verdict(report), {"clean": "good", "findings": "error"}.get(report.status, "warning")
    if report.is_gate:
        page.line(verdict)
    _BODIES.get(view, _check)(page, report)
    page.gap()
    for note in page.some(report.notes, "notes"):
        page.line(("; note: " if report.test and not report.written else "note: ", "note"), note)
    for entry in page.some(report.stale, "stale entries"):
        page.line(("warning: ", "warning"), wording.stale_message(entry))
    if problems:
        for problem in report.problems:
            page.line(("error: ", "error"), str(problem))
    page.gap()
    for path in report.written:
        page.line(f"wrote {path}")
    if report.is_gate and report.inputs:
        page.line((wording.inputs_summary(report), "faint"))
    if report.is_gate or (view == "written" and report.images):
        page.line(verdict if report.is_gate else wording.summary(report))
    return page.text()


def _headings(page: Page, images: tuple[Image, ...]) -> None:
    if len(images) <= _IMAGES_NAMED:
        for image in images:
            page.line((wording.heading(image), "strong"))
        return
    groups: dict[tuple[str, str], list[Image]] = {}
    for image in images:
        origin = str(image.program) if image.indexed else image.origin if image.policy else image.file
        groups.setdefault((origin, wording.how(image)), []).append(image)
    for (origin, how), members in page.some(list(groups.items()), "files"):
        targets = ", ".join(sorted({image.target for image in members}))
        page.line((f"{origin}: {plural(len(members), 'image')} (built for {targets}), {how}", "strong"))


def _block(page: Page, block: Sequence[RepeatedFinding], *, with_targets: bool = False) -> None:
    first = block[0].finding
    page.gap()
    page.line((f"{first.severity}[{first.rule}]", first.severity), (f": {wording.block_title(block)}", "strong"))
    same_targets = len({group.targets for group in block}) == 1
    if len(block) > 1:
        rows = wording.by_template(block) if page.abridges else [[group] for group in block]
        for group, *others in page.some(rows, "names", "  "):
            page.field("name", wording.block_name(group, with_targets=not same_targets))
            if others:
                page.field("", f"and {len(others):,} more of {wording.template_of(group)}; --all shows them")
    if with_targets and same_targets and block[0].targets not in ((), (first.symbol,)):
        page.field("targets", wording.targets_of(block[0]))
    if len(block) == 1 and first.location and first.location.line:
        page.field("source", wording.place(first.location))
    for label, text in wording.block_details(block):
        page.field(label, text)


def _findings(page: Page, report: Report) -> None:
    several = len({image.target for image in report.images}) > 1
    for block in page.some(wording.blocks(report.findings), "findings"):
        _block(page, block, with_targets=several)


def _missing_archs(page: Page, report: Report) -> None:
    """For the commands that show their other findings in their own way."""
    for finding in report.findings:
        if finding.rule == "missing-arch":
            _block(page, [RepeatedFinding(finding, ())])


def _diagnoses(page: Page, report: Report) -> None:
    shown = {finding.rule for finding in report.findings}
    earlier: dict[object, int] = {}
    for diagnosis in page.some(report.diagnoses, "logged failures"):
        page.gap()
        repeats = f" (and {diagnosis.repeats - 1:,} more)" if diagnosis.repeats > 1 else ""
        page.line(
            (f"log line {diagnosis.line}{repeats}: ", "note"),
            (display(diagnosis.symbol) if diagnosis.symbol else diagnosis.text, "strong"),
        )
        page.line(f"  {diagnosis.explanation}")
        if not diagnosis.causes or (diagnosis.symbol and diagnosis.confirmed):
            continue  # Its finding follows in full.
        first, *others = diagnosis.causes
        if (line := earlier.setdefault(diagnosis.causes[:3], diagnosis.line)) != diagnosis.line:
            page.field(first.certainty, f"as for line {line}")
            continue
        page.field(first.certainty, first.why)
        for label, text in (("fix", first.fix if first.rule not in shown else ""), ("to confirm", first.to_confirm)):
            if text:
                page.field(label, text)
        for cause in others:
            page.field("or", f"{cause.why}; fix: {cause.fix}")


def _check(page: Page, report: Report) -> None:
    _headings(page, report.images)
    _diagnoses(page, report)
    _findings(page, report)
    page.gap()
    for kind, label in (("gained", "gained"), ("dropped", "no longer needed")):
        for name in page.some(sorted({c.symbol for c in report.changes if c.change == kind}), "names"):
            page.line((f"{label}: ", "note"), display(name))


def _gpus(page: Page, report: Report) -> None:
    table = GpuTable(report.gpus)
    page.line((table.headline(), "strong"))
    for titles, rows in table.tables():
        page.gap()
        page.table(titles, rows, "rows", styles={"all": "good", "some": "warning", "none": "error"})
    page.gap()
    for line in page.some(list(table.reasons()), "reasons"):
        page.line(line)
    if report.findings:
        page.line(("`internalize check --require-arch GPU` gives the fixes", "faint"))


def _symbols(page: Page, report: Report) -> None:
    for image in page.some(report.images, "images"):
        rows = image.symbols or ()
        page.gap()
        page.line((wording.heading(image), "strong"))
        # What is exported comes first, since a long list is cut.
        ordered = sorted(rows, key=lambda row: (not row.exported, row.fate != "preserved", row.fate))
        names = (demangle(row.name) if page.shows(at) else "" for at, row in enumerate(ordered))
        cells = [(next(names), row.kind, row.fate, "yes" if row.exported else "no", row.reason) for row in ordered]
        if cells:
            page.table(("symbol", "kind", "fate", "exported", "reason"), cells, "symbols")
        fates = ", ".join(f"{count:,} {fate}" for fate, count in sorted(Counter(row.fate for row in rows).items()))
        page.line(
            plural(len(rows), "symbol") + (f": {fates}; {sum(row.exported for row in rows):,} exported" if rows else "")
        )
    _findings(page, report)


def _images(page: Page, report: Report) -> None:
    rows = [
        (
            i.target,
            i.format,
            i.version or "",
            f"{i.size or 0:,}",
            i.origin + (f" -> {i.extracted}" if i.extracted else ""),
        )
        for i in report.images
    ]
    if rows:
        page.table(("target", "format", "version", "bytes", "origin"), rows, "images", numbers=range(3, 4))
        page.line(f"{plural(len(rows), 'image')} for {plural(len({row[0] for row in rows}), 'target')}")
    _findings(page, report)


def _corpus(page: Page, report: Report) -> None:
    page.line((corpus.headline(report), "strong"))
    page.gap()
    page.table(corpus.TITLES, list(corpus.rows(report.totals)), numbers=range(1, 7))
    for title, items in corpus.sections(report):
        page.gap()
        page.line((f"{title}:" if items else title, "strong"))
        for item in page.some(items, "lines", "  "):
            page.line(f"  {item}")


def _test(page: Page, report: Report) -> None:
    for line in () if report.written else report.test.splitlines():
        page.line(line)


def _compare(page: Page, report: Report) -> None:
    if report.is_corpus:
        _corpus(page, report)
        return
    for comparison in report.comparisons:
        page.gap()
        page.line((wording.compared(comparison), "strong"))
        page.gap()
        page.table(
            wording.SCORE_TITLES,
            [wording.score_cells(score, comparison) for score in comparison.scores],
            numbers=range(1, 7),
        )
        page.gap()
        page.line((wording.tightest(comparison), "good" if comparison.tightest else "error"))
        for line in wording.shared_errors(comparison):
            page.line(line)
    for comparison in report.comparisons:
        if comparison.differences and len(report.comparisons) > 1:
            page.gap()
            page.line((wording.compared(comparison), "strong"))
        _differences(page, comparison)
    _missing_archs(page, report)


def _differences(page: Page, comparison: Comparison) -> None:
    """Symbols that every policy treats alike, as a program's kernels usually are, share one entry."""
    groups: dict[object, list[Difference]] = {}
    for difference in comparison.differences:
        rows = ((policy, row._replace(name="")) for policy, row in difference.outcomes.items())
        groups.setdefault((difference.needed, *rows), []).append(difference)
    for difference, *others in page.some(list(groups.values()), "kinds of symbol on which they differ"):
        page.gap()
        page.line((display(difference.symbol), "strong"), " (the host needs it)" if difference.needed else "")
        for other in page.some(others, "symbols"):
            page.line(("and ", "faint"), (display(other.symbol), "strong"))
        alike: dict[tuple[str, str], list[str]] = {}
        for policy, row in difference.outcomes.items():
            alike.setdefault(("exported" if row.exported else row.fate, row.reason), []).append(policy)
        for (outcome, reason), policies in alike.items():
            style = "error" if difference.needed and outcome != "exported" else ""
            page.line((f"  {outcome:<13}", style), f"{', '.join(policies)}: ", (reason, "faint"))


def _why(page: Page, report: Report) -> None:
    for story in page.some(report.stories, "matches"):
        page.gap()
        where = f" in {story.origin}" + (f" ({story.arch})" if story.arch else "")
        page.line(
            (display(story.symbol), "strong"), where + (f", under {story.policy}" if story.policy else ", observed")
        )
        _story(page, story)
    _missing_archs(page, report)


def _story(page: Page, story: Story) -> None:
    row, need = story.outcome, story.need
    fate = f"{row.fate}, {'exported' if row.exported else 'not exported'}" if row else "not in the image"
    page.field("outcome", fate + (f"; the host {'can' if need.resolvable else 'cannot'} resolve it" if need else ""))
    page.field("needed by", need.needed_by if need else "nothing on the host")
    if story.definition:
        page.field("definition", story.definition)
    for user in page.some(story.users, "users", "  "):
        page.field("used by", f"{demangle(user.name)}: {user.note}")
    if story.policy and row and not story.users:
        page.field("used by", "no device code")
    for decision in story.decisions:
        page.field("decision", f"{decision.action} by {decision.step}: {decision.reason}")
    if row and not story.decisions:
        page.field("reason", row.reason)
    _reach(page, story)
    if story.finding:
        page.field("rule", story.finding.rule)
        for label, text in wording.details(story.finding)[1:]:
            page.field(label, text)


def _reach(page: Page, story: Story) -> None:
    """What keeps a symbol alive, and what it keeps alive."""
    if story.chain:
        page.field("chain", " -> ".join(page.abridged([demangle(name) for name in story.chain])))
        page.field("root", f"{demangle(story.chain[0])}: {story.root_reason}")
    if story.instructions:
        others = ", with what it keeps" if story.keeps_alive else ""
        page.field("costs", plural(story.instructions, "instruction") + others)
    if story.keeps_alive:
        page.field(
            "keeps",
            ", ".join(page.abridged([demangle(name) for name in story.keeps_alive]))
            + " (nothing else keeps these alive)",
        )


_BODIES = {
    "symbols": _symbols,
    "images": _images,
    "comparisons": _compare,
    "stories": _why,
    "gpus": _gpus,
    "test": _test,
}
