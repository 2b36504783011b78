"""Writes container images. A layer is a tar file."""

import gzip
import hashlib
import io
import json
import tarfile
from pathlib import Path

from .samples import tarred


class Symlink(str):
    pass


class HardLink(str):
    pass


def layer(entries):
    """Each entry is a path with bytes, a link, or None for a folder."""
    with tarfile.open(fileobj=(out := io.BytesIO()), mode="w") as archive:
        for name, value in entries:
            info = tarfile.TarInfo(name)
            info.mode = 0o755 if value is None else 0o644
            if isinstance(value, bytes):
                info.size = len(value)
            else:
                info.type = {Symlink: tarfile.SYMTYPE, HardLink: tarfile.LNKTYPE}.get(type(value), tarfile.DIRTYPE)
                info.linkname = value or ""
            archive.addfile(info, io.BytesIO(value) if info.size else None)
    return out.getvalue()


def _digest(data):
    return hashlib.sha256(data).hexdigest()


def _config(layers, variables, architecture="amd64"):
    rootfs = {"type": "layers", "diff_ids": [f"sha256:{_digest(each)}" for each in layers]}
    config = {"architecture": architecture, "os": "linux", "config": {"Env": list(variables)}, "rootfs": rootfs}
    return json.dumps(config).encode()


def oci_files(platforms, variables=()):
    """`platforms` gives the layers for each architecture. None stands for one that was not pulled."""
    files = {"oci-layout": b'{"imageLayoutVersion": "1.0.0"}'}

    def blob(data, kind):
        files[f"blobs/sha256/{_digest(data)}"] = data
        return {
            "mediaType": f"application/vnd.oci.image.{kind}",
            "digest": f"sha256:{_digest(data)}",
            "size": len(data),
        }

    manifests = []
    for architecture, layers in platforms.items():
        manifest = {
            "schemaVersion": 2,
            "config": blob(_config(layers or [], variables, architecture), "config.v1+json"),
            "layers": [blob(gzip.compress(each, 1, mtime=0), "layer.v1.tar+gzip") for each in layers or []],
        }
        entry = blob(json.dumps(manifest).encode(), "manifest.v1+json")
        if layers is None:
            files.popitem()
        tag = {"org.opencontainers.image.ref.name": "v1"}
        manifests.append(entry | {"platform": {"architecture": architecture, "os": "linux"}, "annotations": tag})
    return files | {"index.json": json.dumps({"schemaVersion": 2, "manifests": manifests}).encode()}


def write(folder, files):
    for name, data in files.items():
        Path(folder, name).parent.mkdir(parents=True, exist_ok=True)
        Path(folder, name).write_bytes(data)
    return folder


def docker_save(layers, variables=()):
    files = {f"{at}/layer.tar": each for at, each in enumerate(layers)}
    manifest = json.dumps([{"Config": "config.json", "RepoTags": ["job:v1"], "Layers": list(files)}])
    return tarred(files | {"config.json": _config(layers, variables), "manifest.json": manifest.encode()})
