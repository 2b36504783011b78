"""A container image is its final file system. umoci is the judge."""

import os
import random
import shutil
import subprocess
from pathlib import Path

import pytest

from internalize.containers.budget import Budget
from internalize.containers.file_system import Folder, resolved
from internalize.containers.packages import image
from internalize.options import Limits
from tests.support import tools
from tests.support.container_images import HardLink, Symlink, docker_save, layer, oci_files, write
from tests.support.paths import HIP

SOUND, BROKEN = (HIP / "app").read_bytes(), (HIP / "broken").read_bytes()


def random_layers(rng):
    def path():
        return "/".join(rng.choices("abc", k=rng.randint(1, 3)))

    layers = []
    for number in range(rng.randint(1, 4)):
        folders = [os.path.join(*path().split("/")[:-1], "") for _ in range(rng.randint(0, 2) if number else 0)]
        entries = [(folder + rng.choice([".wh.a", ".wh.b", ".wh..wh..opq"]), b"") for folder in folders]
        for at in range(rng.randint(1, 5)):
            target = Symlink(rng.choice(["", "/", "../", "../../../"]) + path())
            entries.append((name := path(), value := rng.choice([f"{number}.{at}".encode()] * 3 + [None, target])))
            if isinstance(value, bytes) and rng.random() < 0.3:
                entries.append((f"hard{number}{at}", HardLink(name)))
        layers.append(layer(entries))
    return layers


@tools.needs(shutil.which("umoci"))
def test_the_files_are_those_that_umoci_unpacks(tmp_path):
    compared = 0
    for seed in range(150):
        store = Folder(str(write(tmp_path / f"{seed}", oci_files({"amd64": random_layers(random.Random(seed))}))))
        command = [
            "umoci",
            "raw",
            "unpack",
            "--rootless",
            "--image",
            f"{store.top}:v1",
            real := tmp_path / f"{seed}.fs",
        ]
        if subprocess.run(command, capture_output=True).returncode:
            continue  # Such as a path through a file, which no build writes.
        parts = image.files_of(image.images_in(store)[0], store, Budget(Limits(), 0))
        paths = [Path(top, name) for top, folders, names in os.walk(real) for name in (*folders, *names)]
        links = {str(path.relative_to(real)): os.readlink(path) for path in paths if path.is_symlink()}
        files = {str(p.relative_to(real)): p.read_bytes() for p in paths if not p.is_symlink() and p.is_file()}
        through_links = {name: files[target] for name in links if (target := resolved(name, links.get)) in files}
        assert {part.name: part.data.all() for part in parts if part.kind == "file"} == files | through_links, seed
        compared += 1
    assert compared > 50


@pytest.mark.parametrize(
    ("later", "code"),
    [
        ([], 1),
        ([("opt/app", SOUND)], 0),
        ([("opt/.wh.app", b""), ("opt/other", SOUND)], 0),
        ([("opt/other", SOUND), ("opt/.wh..wh..opq", b"")], 0),
        ([("opt/kept", HardLink("opt/app")), ("opt/app", SOUND)], 1),
        ([("srv", Symlink("/opt")), ("srv/app", SOUND)], 0),
        ([(".wh.opt", b"")], 3),
    ],
)
def test_a_later_layer_decides(cli, later, code):
    layers = [layer([("opt/app", BROKEN)]), layer(later)]
    Path("saved.tar").write_bytes(docker_save(layers))
    assert [cli("check", path).code for path in ("saved.tar", write("oci", oci_files({"amd64": layers})))] == [code] * 2


def test_each_platform_that_was_pulled_is_checked(cli):
    layers = {"amd64": [layer([("app", SOUND)])], "ppc64le": None, "arm64": [layer([("app", BROKEN)])]}
    run = cli("check", write("oci", oci_files(layers)))
    assert {finding["program"] for finding in run.json["findings"]} == {"oci > image 2 (v1 arm64) > app"}


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[: len(data) // 2]])
def test_a_damaged_blob_is_never_clean(cli, damage):
    files = oci_files({"amd64": [layer([("a", SOUND)]), layer([("b", SOUND)])]})
    for name in files.keys() - {"oci-layout"}:
        run = cli("check", write("oci", files | {name: damage(files[name])}))
        assert (run.code, "oci" in run.err) == (3, True)


def test_a_link_never_leads_to_the_checking_machine(cli):
    write("root", {"opt/app": SOUND})
    Path("root/libouter.so").symlink_to(HIP / "broken")
    Path("root/inner").symlink_to("/opt")
    run = cli("check --root root")
    assert (run.code, run.findings, "cannot be found" in run.err) == (3, {}, True)
    assert [cli("check --root root", path).code for path in ("root/inner/app", "/inner/app")] == [0, 0]


@tools.needs(shutil.which("mksquashfs"))
def test_the_command_for_a_squashfs_image_works(cli):
    subprocess.run(["mksquashfs", write("root", {"app": BROKEN}), "job.sqsh"], check=True, capture_output=True)
    command = cli("check job.sqsh").err.split("`")[1].replace("FILE", "job.sqsh")
    subprocess.run(command.split(), check=True, capture_output=True)
    assert cli("check --root FOLDER").code == 1
