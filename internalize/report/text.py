"""The text report, in the manner of a compiler's diagnostics."""

from __future__ import annotations

from collections import Counter
from dataclasses import replace

from ..base.names import demangle, plural, short_name
from ..commands import named
from ..results import Comparison, Difference, Report, Story
from . import corpus, verdict, wording
from .blocks import fix_fields, fixes_of
from .findings_text import findings
from .gpu_table import GpuTable
from .terminal import Page
from .wording import display

_STYLES = {"passed": "good", "failed": "error", "incomplete": "warning"}


def render(
    report: Report,
    *,
    colour: bool = False,
    limit: int | None = None,
    width: int | None = None,
    problems: bool = True,
    verbose: bool = False,
) -> str:
    """`problems` is False where the caller prints them elsewhere. `verbose` adds the images."""
    files = {wording.outermost(item.path) for item in report.inputs}
    package = files.pop() if len(files) == 1 and len(report.inputs) > 1 else ""
    page, view = Page(colour=colour, limit=limit, width=width, package=package), named(report.command).view
    word, answer = (verdict.word(report), verdict.answer(report)) if report.is_gate else ("", "")
    if word:
        page.sentence((f"{word}: ", _STYLES[word]), answer, "strong")
    if view in _BODIES:
        _BODIES[view](page, report)
    else:
        _check(page, report, answer, with_images=verbose or not report.is_gate)
    page.gap()
    if report.is_gate and not verbose:
        _policies(page, report)
    _remarks(page, report, with_problems=problems)
    page.gap()
    for path in report.written:
        page.line(f"wrote {path}")
    if word and report.inputs and not report.job and (report.findings or len(report.inputs) > 1):
        counts = (wording.summary(report) if report.findings else "", wording.inputs_summary(report))
        page.sentence(("", ""), "; ".join(filter(None, counts)), "faint")
    elif view == "written" and report.images:
        page.line(wording.summary(report))
    return page.text()


def _remarks(page: Page, report: Report, *, with_problems: bool) -> None:
    for problem in page.some(wording.counted(report.problems, page.abridges) if with_problems else (), "problems"):
        page.sentence(("not checked: ", "warning"), problem)
    for note in page.some(report.notes, "notes"):
        if report.test and not report.written:
            page.line(f"; note: {note}")
        else:
            page.sentence(("note: ", "note"), note)
    for entry in page.some(report.stale, "stale entries"):
        page.sentence(("warning: ", "warning"), wording.stale_message(entry))


def _missing_archs(page: Page, report: Report) -> None:
    """For the commands that show their other findings in their own way."""
    findings(page, replace(report, findings=tuple(f for f in report.findings if f.rule == "missing-arch")))


def _check(page: Page, report: Report, answer: str, *, with_images: bool) -> None:
    findings(page, report, answer)
    page.gap()
    for kind, label in (("gained", "gained"), ("dropped", "no longer needed")):
        if names := sorted({change.symbol for change in report.changes if change.change == kind}):
            shown = page.abridged(list(map(short_name if page.abridges else display, names)))
            page.sentence((f"{label}: ", "note"), ", ".join(shown))
    page.gap()
    for image in page.some(report.images if with_images else (), "images"):
        page.line(wording.heading(image))


def _policies(page: Page, report: Report) -> None:
    """A simulated link is only as good as its policy, so that is always named."""
    for how in dict.fromkeys(wording.how(image) for image in report.images if image.policy):
        page.sentence(("note: ", "note"), f"the link was {how}")


def _gpus(page: Page, report: Report) -> None:
    table = GpuTable(report.gpus)
    for titles, rows in table.tables():
        page.gap()
        page.table(titles, rows, "rows", styles={"all": "good", "some": "warning", "none": "error"})
    page.gap()
    for line in page.some(list(table.reasons()), "reasons"):
        page.sentence(("", ""), line)
    if report.findings:
        page.line(("`internalize check` with the same options gives the fixes; --require-arch picks a GPU", "faint"))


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
    findings(page, report)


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
    findings(page, report)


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
        page.fields(wording.details(story.finding)[1:-1])
        page.fields(fix_fields(fixes_of(story.finding), page.abridges))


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
