"""Every output format parses, and a symbol's name stays text in it."""

import json
import os
import re
import shutil
import subprocess
from importlib import resources
from pathlib import Path
from xml.etree import ElementTree

import jsonschema
import pytest
from markdown_it import MarkdownIt

from internalize.commands import SUMMARIES, named
from internalize.facts.rules import rule_texts
from tests.support import rules, samples, tools
from tests.support.paths import DEVRT, FIXTURES, GRID, GRID_FLAGGED, GRID_INPUTS, GRID_LOST, HIP, ROOT

FORMATS = {name: named(name).formats for name in SUMMARIES if named(name).uses}
SCHEMA = json.loads(resources.files("internalize.report").joinpath("report.schema.json").read_text())
CHROMIUM = shutil.which("chromium")
NASTY = [
    "</script><script>document.title='broken'</script>",
    "<img src=x onerror=\"document.title='broken'\">&amp;",
    "line\n::error::injected\r\n# heading",
    "\x1b[31mred\x1b]0;title\x07",
    "a|b `c` *d* _e_ [f](http://g) {0} %0A @user ]]>",
    "\u202edrawkcab",
]
COMMANDS = {
    "check": ["check", *GRID_INPUTS, "absent", "--baseline", GRID / "baseline.v1.json", "--need=nowhere"],
    "runs-on": ["runs-on", GRID / "app-flag", HIP / "broken"],
    "symbols": ["symbols", *GRID_INPUTS, HIP / "app"],
    "why": ["why", "*", *GRID_INPUTS],
    "compare": ["compare", *GRID_INPUTS],
    "reduce": ["reduce", "grid_points", GRID / "grid.22.o", "--policy=lto,amdgpu-lto"],
    "apply": ["apply", *GRID_INPUTS, "-o", "out.bc"],
    "images": ["images", HIP, "--extract", "out", "--require-arch=gfx942"],
    "diagnose": ["diagnose", "--log", GRID / "run.log", GRID / "app-flag", GRID / "grid.22.o"],
    "diff": ["diff", GRID / "app-normal", GRID / "app-flag"],
}


@pytest.fixture
def nasty(cli):
    """Runs a command on a file whose symbols, users and own name are all hostile."""
    users = "".join(f"{samples.ref('by ' + n)} = hidden global ptr addrspace(1) {samples.ref(n)}\n" for n in NASTY)
    file = samples.device("<b>, a: &.ll", samples.variables(NASTY) + users + '@"\\FF" = addrspace(1) global i8 0')
    needs = [f"--need={name}" for name in (*NASTY, "\udcff")]
    return lambda command, format: cli.text(command, file, *needs, "--all", "--format", format).out


@pytest.mark.parametrize("command", COMMANDS)
def test_json_follows_the_shipped_schema_and_does_not_vary(cli, command):
    run = cli("", *COMMANDS[command])
    jsonschema.validate(run.json, SCHEMA)
    assert cli("", *COMMANDS[command], "-j1").out == run.out


def test_every_rule_is_in_the_manual():
    assert (ROOT / "docs/rules.md").read_text() == rules.page()
    assert [rule for rule in rule_texts() if not {"when", "fix"} <= dict(rule_texts()[rule].details).keys()] == []


@pytest.mark.parametrize(("command", "format"), [(c, f) for c in COMMANDS for f in FORMATS[c]])
def test_every_format_of_every_command_names_what_it_found(cli, command, format):
    run = cli.text("", *COMMANDS[command], "--format", format, "--all")
    assert {"check": "nowhere", "images": "gfx942", "runs-on": "gfx1100"}.get(command, "grid_points") in run.out


@pytest.mark.parametrize(
    ("command", "format"), [(c, f) for c in ("check", "compare", "symbols", "why") for f in FORMATS[c]]
)
def test_no_control_character_reaches_any_format(nasty, command, format):
    text = nasty("why *" if command == "why" else command, format)
    assert "drawkcab" in text
    assert not re.search("[\x00-\x09\x0b-\x1f\u202e\udcff]|^::error::injected|^# heading", text, re.M)


def test_json_keeps_names_raw(nasty):
    assert {finding["symbol"] for finding in json.loads(nasty("check", "json"))["findings"]} == {*NASTY, "\udcff"}


@tools.needs(os.environ.get("SARIF_SCHEMA"))
def test_sarif_is_valid(cli, nasty):
    schema = json.loads(Path(os.environ["SARIF_SCHEMA"]).read_text())
    others = (cli.text("", *COMMANDS[name], "--format=sarif").out for name in ("check", "diagnose", "diff"))
    for text in (nasty("check", "sarif"), *others):
        jsonschema.validate(json.loads(text), schema)


def test_sarif_leaves_out_accepted_findings_and_marks_an_incomplete_run(cli):
    [run] = cli.text("", *COMMANDS["check"], "--format=sarif").json["runs"]
    assert len(run["results"]) == 1
    assert "6 accepted findings not listed" in json.dumps(run["invocations"])
    assert run["invocations"][0]["executionSuccessful"] is True  # Otherwise GitHub would drop the result.
    [run] = cli.text("check absent.o --format=sarif").json["runs"]
    assert (run["results"], run["invocations"][0]["executionSuccessful"]) == ([], False)


def source_line(text):
    return next(n for n, line in enumerate((GRID / "grid.c").read_text().splitlines(), 1) if text in line)


def test_lines_come_from_debug_info_or_the_entry_name(cli):
    def place(file, name):
        findings = cli("check", GRID / file, DEVRT).findings
        return next(tuple(finding["location"].values()) for symbol, finding in findings.items() if name in symbol)

    assert place("grid.debug.o", "grid_points") == ("grid.c", source_line("int grid_points"))
    assert place("grid.22.o", "callback") == ("grid.c", source_line("int callback"))
    assert place("grid.22.o", "grid_points") == ("grid.c", None)
    line = source_line("int dead_only")
    assert (
        f"::error file=grid.c,line={line},"
        in cli.text("check --policy amdgpu-lto --format github", GRID / "grid.debug.o").out
    )
    results = cli.text("check --policy amdgpu-lto --format sarif", GRID / "grid.debug.o").json["runs"][0]["results"]
    assert line in [result["locations"][0]["physicalLocation"]["region"]["startLine"] for result in results]


@tools.needs_llvm()
@pytest.mark.parametrize("dwarf", ["-gdwarf-4", "-gdwarf-5"])
def test_lines_for_finished_code_come_from_the_hosts_dwarf(cli, dwarf):
    options = ["-fopenmp", "-fopenmp-version=51", "--offload-arch=gfx90a", *tools.BARE, "-O2", dwarf]
    link = ["-Xoffload-linker", DEVRT, "-Xoffload-linker", f"-plugin-opt={tools.FLAG}"]
    tools.run("clang", *options, GRID / "grid.c", *link, "-o", "app")
    location = cli("check app").findings["grid_points"]["location"]
    assert location == {"file": str(GRID / "grid.c"), "line": source_line("int grid_points")}


def test_github_has_one_command_for_each_finding(nasty):
    *commands, assumption, _ = nasty("check", "github").splitlines()
    assert assumption.startswith("::notice ")
    assert len(commands) == len(NASTY) + 1
    assert all(line.startswith("::error file=<b>%2C a%3A &.ll,title=") for line in commands)
    assert any("%250A" in line for line in commands)


def test_junit(cli, nasty):
    root = ElementTree.fromstring(cli.text("check --format junit absent", *GRID_FLAGGED).out)
    assert {case.get("name") for case in root.iterfind(".//testcase[failure]")} == GRID_LOST
    assert (root.get("failures"), root.get("errors")) == ("6", "1")
    names = {case.get("name") for case in ElementTree.fromstring(nasty("check", "junit")).iter("testcase")}
    assert names >= {NASTY[0], NASTY[1], NASTY[4]}


@pytest.mark.parametrize("command", ["check", "compare"])
def test_markdown_renders_no_markup_from_a_name(nasty, command):
    rendered = MarkdownIt("commonmark").enable(["table", "strikethrough"]).render(nasty(command, "markdown"))
    own = {"h2", "h3", "p", "ul", "li", "strong", "table", "thead", "tbody", "tr", "th", "td"}
    assert set(re.findall(r"<(\w+)", rendered)) <= own
    assert "a|b `c` *d* _e_ [f](http:" in rendered


def in_browser(page, script=""):
    """The page's DOM after its own script and this one have run."""
    Path("page.html").write_text(page.replace("</body>", f"<script>{script}</script></body>"))
    options = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking"]
    options += ["--disable-component-update", "--disable-sync", f"--user-data-dir={Path('profile').resolve()}"]
    options += ["--no-sandbox"] * (os.geteuid() == 0)
    command = [CHROMIUM, *options, "--dump-dom", Path("page.html").resolve().as_uri()]
    return subprocess.run(command, capture_output=True, text=True, check=True, timeout=300).stdout


@tools.needs(CHROMIUM)
@pytest.mark.parametrize("command", ["check", "compare"])
def test_the_page_shows_hostile_names_as_text(nasty, command):
    page = nasty(command, "html")
    assert not re.search(r"(?:src|href)=[\"']?(?:https?:)?//", page)
    dom = re.sub(r"<script.*?</script>", "", in_browser(page), flags=re.S)
    assert f"<title>internalize {command}</title>" in dom
    assert "<img" not in dom
    assert "<td>&lt;/script&gt;&lt;script&gt;" in dom
    assert "<svg" in dom


@tools.needs(CHROMIUM)
def test_the_page_pages_and_filters_10000_symbols(cli):
    samples.device("many.ll", samples.variables(f"v{n}" for n in range(10_000)) + samples.KERNEL)
    page = cli.text("compare many.ll --need v7 --policy lto,generic --format html").out
    script = """
        const seen = [], rows = document.querySelector("#symbols tbody").rows;
        const note = () => seen.push(count.textContent + "/" + rows.length);
        const type = (text) => { filter.value = text; filter.dispatchEvent(new Event("input")); note(); };
        note(); next.click(); note(); type("v999"); type("shared object"); needed.click(); note();
        document.title = seen.join("; ");"""
    title = re.search("<title>(.*?)</title>", in_browser(page, script))[1]
    assert (
        title
        == "1 to 100 of 10001/100; 101 to 200 of 10001/100; 1 to 11 of 11/11; 1 to 100 of 10001/100; 1 to 2 of 2/2"
    )


def test_text_groups_what_repeats_across_targets(cli):
    text = cli.text("check --need absent", FIXTURES / "hip-basic/app").out
    assert text.count("cannot resolve absent") == 1
    assert "on         gfx1100 and gfx90a" in text


def test_text_shows_demangled_names_beside_the_raw_ones(cli):
    assert "step(int*) [_Z4stepPi]" in cli.text("check --all", HIP / "broken").out


def test_resolved_needs_can_be_left_out_of_the_json(cli, tmp_path):
    whole, short = cli.cd("hip-basic")("check broken"), cli("check broken --omit-resolved")
    assert (short.needs(), short.json["findings"]) == (whole.lost, whole.json["findings"])
    counts = [len(image["needs"]) + image["omitted_needs"] for image in short.json["images"]]
    assert counts == [len(image["needs"]) for image in whole.json["images"]]
    (tmp_path / "short.json").write_text(short.out)
    assert "--omit-resolved" in cli("diff", tmp_path / "short.json", "app").err


def test_sarif_has_what_github_requires_and_stays_under_its_limit(cli):
    Path("names").write_text("".join(f"absent{n}\n" for n in range(5100)))
    [run] = json.loads(cli.text("check --format sarif --need-file names", FIXTURES / "hip-basic/app").out)["runs"]
    assert len(run["results"]) == len({r["partialFingerprints"]["primaryLocationLineHash"] for r in run["results"]})
    assert len(run["results"]) == 5000
    assert "are left out" in json.dumps(run["invocations"])
    assert all(rule["fullDescription"]["text"] and rule["help"]["text"] for rule in run["tool"]["driver"]["rules"])
    assert all("region" in result["locations"][0]["physicalLocation"] for result in run["results"])


def test_github_shows_what_was_not_checked_before_it_cuts_the_annotations(cli):
    Path("cut.so").write_bytes((FIXTURES / "hip-basic/app").read_bytes()[:999])
    needs = [f"--need=absent{n}" for n in range(11)]
    lines = cli.text("check --format github", FIXTURES / "hip-basic/app", "cut.so", *needs).out.splitlines()
    assert (len(lines) > 11, "could not check::cut.so" in lines[0]) == (True, True)


@tools.needs(CHROMIUM)
def test_the_table_of_50_libraries_can_be_read_at_a_glance(cli):
    files = {f"lib/libpart{n:02}.so": (HIP / "libtwo.22.so").read_bytes() for n in range(48)}
    files |= {f"lib/{NASTY[1]}.so": (HIP / "broken").read_bytes(), "lib/zgrid.so": (GRID / "app-normal").read_bytes()}
    Path("all.whl").write_bytes(samples.zipped(files))
    script = """
        const table = document.querySelector(".gpus"), rows = [...table.tBodies[0].rows];
        const cells = [...table.querySelectorAll("tbody td")];
        const colours = new Set(cells.map((td) => getComputedStyle(td).backgroundColor));
        const kinds = rows.slice(0, 3).map((row) => [...row.cells].slice(1).map((td) => td.className).join("/"));
        const fits = document.documentElement.scrollWidth <= innerWidth && table.offsetHeight < 1400;
        const totals = [...table.querySelectorAll(".total td")].map((td) => td.textContent);
        document.title = [rows.length, colours.size, ...kinds, ...totals, fits, document.images.length].join(" ");"""
    dom = in_browser(cli.text("runs-on all.whl --format html").out, script)
    assert re.search("<title>(.*?)</title>", dom)[1] == "50 3 all/some all/none all/all 50 of 50 48 of 50 true 0"
    assert "MI210, MI250, MI250X" in dom


def test_an_annotation_is_placed_from_the_top_of_the_checkout(cli, monkeypatch):
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    Path("sub").mkdir()
    monkeypatch.chdir("sub")
    Path("app").write_bytes((HIP / "broken").read_bytes())
    assert "::error file=sub/app," in cli.text("check app --format github").out
