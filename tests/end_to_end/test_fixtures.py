"""The fixtures can be built again from their sources."""

import json
import shutil
import subprocess
import sys

from tests.support import tools
from tests.support.paths import FIXTURES, expected


@tools.needs_llvm(19, 22)
def test_the_fixtures_can_be_rebuilt_elsewhere(tmp_path):
    copy = shutil.copytree(FIXTURES, tmp_path / "fixtures")
    subprocess.run([sys.executable, copy / "build.py", "rpc-client", "sycl"], check=True)
    for case in ("rpc-client", "sycl"):
        assert json.loads((copy / case / "expected.json").read_text()) == expected(case)
