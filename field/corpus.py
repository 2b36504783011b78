"""The pinned packages, and how to get them."""

import subprocess
import sys
import zipfile
from typing import NamedTuple

_PLATFORMS = {
    "x86-64": ["manylinux2014_x86_64", *(f"manylinux_2_{minor}_x86_64" for minor in range(17, 40))],
    "AArch64": ["manylinux2014_aarch64", *(f"manylinux_2_{minor}_aarch64" for minor in range(17, 29))],
    "Windows": ["win_amd64"],
}


class Wheel(NamedTuple):
    requirement: str
    platform: str = "x86-64"
    is_small: bool = False
    """CI runs these."""

    def download(self, cache):
        folder = cache / f"{self.requirement}-{self.platform}"
        if not any(folder.glob("*.whl")):
            pip = [sys.executable, "-m", "pip", "download", "-qq", "--no-deps", "--only-binary=:all:"]
            platforms = (f"--platform={tag}" for tag in _PLATFORMS[self.platform])
            subprocess.run([*pip, "--python-version=3.12", *platforms, "-d", folder, self.requirement], check=True)
        return next(folder.glob("*.whl"))

    def unpack(self, file, folder):
        with zipfile.ZipFile(file) as archive:
            archive.extractall(folder)


class Deb(NamedTuple):
    """A package of Debian 13, from the mirror that this machine's apt uses. Nothing is installed."""

    requirement: str
    platform: str = "Debian 13"
    is_small: bool = False

    def download(self, cache):
        folder = (cache / self.requirement).absolute()
        if not any(folder.glob("*.deb")):
            (folder / "lists/partial").mkdir(parents=True, exist_ok=True)
            targets = ["apt-get", "indextargets", "--format", "$(REPO_URI)", "Origin: Debian", "Label: Debian"]
            mirror = subprocess.run(targets, check=True, capture_output=True, text=True).stdout.split()[0]
            key = "/usr/share/keyrings/debian-archive-keyring.gpg"
            (folder / "sources").write_text(f"deb [signed-by={key}] {mirror} trixie main\n")
            places = {"Etc::sourcelist": "sources", "Etc::sourceparts": "none", "State::lists": "lists", "Cache": ""}
            apt = ["apt-get", "-qq", *(f"-oDir::{key}={folder / name}" for key, name in places.items())]
            for command in (["update"], ["download", f"{self.requirement}/trixie"]):
                subprocess.run([*apt, *command], cwd=folder, check=True, capture_output=True)
        return next(folder.glob("*.deb"))

    def unpack(self, file, folder):
        subprocess.run(["dpkg", "-x", file, folder], check=True)


ROCBLAS = Deb("librocblas0")
CORPUS = [
    Wheel("amd-aiter==0.1.7.post2.dev18"),
    Wheel("bitsandbytes==0.50.2"),
    Wheel("bitsandbytes==0.50.2", "AArch64"),
    Wheel("bitsandbytes==0.50.2", "Windows"),
    Wheel("ctranslate2==4.9.4", is_small=True),
    Wheel("ctranslate2==4.9.4", "Windows"),
    Wheel("cuequivariance-ops-cu12==0.14.0"),
    Wheel("cupy-cuda12x==14.2.0"),
    Wheel("custatevec-cu12==1.16.0"),
    Wheel("dpctl==0.22.1", is_small=True),
    Wheel("dpctl==0.22.1", "Windows"),
    Wheel("dpnp==0.20.0"),
    Wheel("faiss-gpu-cu12==1.14.1.post1"),
    Wheel("hipengine==0.8.3", is_small=True),
    Wheel("implicit==0.7.3"),
    Wheel("jax-cuda12-plugin==0.12.1"),
    Wheel("jax-rocm7-pjrt==0.12.0"),
    Wheel("jax-rocm7-plugin==0.12.1", is_small=True),
    Deb("libavfilter10"),
    ROCBLAS,
    Wheel("nvidia-cufft==12.0.0.61"),
    Wheel("nvidia-curand==10.4.0.35"),
    Wheel("nvidia-curand==10.4.0.35", "Windows"),
    Wheel("nvidia-cusparse==12.9.8.2"),
    Wheel("nvidia-libnvcomp-cu12==6.0.0.12"),
    Wheel("nvidia-nccl-cu13==2.30.7"),
    Wheel("nvidia-npp==13.2.0.93"),
    Wheel("nvidia-nvimgcodec-cu12==0.9.0.20"),
    Wheel("nvidia-nvjpeg==13.2.3.58", is_small=True),
    Wheel("nvidia-nvjpeg==13.2.3.58", "AArch64", is_small=True),
    Wheel("nvidia-nvjpeg==13.2.3.58", "Windows", is_small=True),
    Wheel("nvidia-nvjpeg2k-cu12==0.12.0.58"),
    Wheel("nvidia-nvtiff-cu12==0.9.0.86"),
    Wheel("pennylane-lightning-amdgpu==0.45.0"),
    Wheel("pennylane-lightning-gpu==0.45.0"),
    Wheel("spconv-cu126==2.3.8"),
    Wheel("torch==2.14.1"),
    Wheel("torchaudio==2.11.1"),
    Wheel("torchvision==0.29.1"),
    Wheel("vapoursynth-bm3dhip==2.17.5"),
    Wheel("xgboost==3.4.1"),
    Wheel("xgboost==3.5.0", "Windows"),
]
