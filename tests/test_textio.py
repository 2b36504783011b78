"""Text as people save it gives the same answer."""

from pathlib import Path

import pytest

from tests.support import samples
from tests.support.paths import FIXTURES
from tests.support.samples import KERNEL

SAVED = {
    "BOM": lambda text: text.encode("utf-8-sig"),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "UTF-16 with no mark": lambda text: text.encode("utf-16-le"),
    "UTF-16, big-endian": lambda text: b"\xfe\xff" + text.encode("utf-16-be"),
    "CRLF": lambda text: text.replace("\n", "\r\n").encode(),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "spaces and blank lines": lambda text: ("\n \n" + text.replace("\n", " \t\n\n  ")).encode(),
    "no last newline": lambda text: text.rstrip().encode(),
}


@pytest.mark.parametrize("save", SAVED.values(), ids=SAVED)
def test_files_as_people_save_them(cli, save):
    case = FIXTURES / "reports/unused-global"
    files = {name: (case / name).read_text() for name in ("device.ll", "host.ll", "needs.txt")}
    files |= {
        "keep.txt": "tide_s*\ntide_gain\n",
        "log": "start\nomptarget error: Failed to load symbol tide_table\n",
        "internalize.toml": 'policy = "generic"\nkeep-file = ["keep.txt"]\nneed-file = ["needs.txt"]\n',
        "base.json": '{"internalize-baseline": 1,\n"accepted": [{"rule": "internalized", "symbol": "tide_pinned"}]}\n',
    }
    for name, text in files.items():
        Path(name).write_bytes(save(text))
    run = cli("check device.ll host.ll --baseline base.json")
    assert (run.needs(), run.findings.keys()) == (set(files["needs.txt"].split()), {"tide_table"})
    assert cli("diagnose --log log device.ll host.ll").findings.keys() == {"tide_table"}


@pytest.mark.parametrize(
    ("data", "warning"),
    [(b"k\r\n\r\n", None), (b"k \n", "does not trim"), (b"\xef\xbb\xbfk\n", "byte order mark"), (b"k\n[a\n", "'[a'")],
)
def test_a_warning_where_llvm_reads_a_keep_file_differently(cli, data, warning):
    Path("keep").write_bytes(data)
    run = cli("check --policy generic --keep-file keep", samples.device("a.ll", KERNEL))
    assert run.code == 0
    assert [warning in note for note in run.json["notes"]] == [True] * bool(warning)


def test_latin_1_in_a_comment_and_in_a_name(cli):
    Path("a").write_bytes(b'; r\xe9sum\xe9\n@"caf\xe9" = global i32 0 "cl\xe9"\n')
    Path("needs").write_bytes(b"caf\xe9\n")
    Path("b").write_bytes(b"@other = global i32 0\n")
    assert cli("check a --need-file needs").code == 0
    assert cli("compare a b --need-file needs").code == cli("apply a b -o out.ll").code == 0
