"""The pinned compilers and validator, installed into the cache on first use."""

import shutil
import sys
from collections.abc import Sequence
from pathlib import Path

from ..cache import CACHE, digest, is_current, locked, scratch
from ..process import REPOSITORY, log, output

CONDA_PACKAGES = (REPOSITORY / "tests/support/khronos-versions.txt").read_text().split()
RATTLER = "py-rattler==0.30.0"


def _install_from_conda_forge(prefix: Path, packages: Sequence[str]) -> None:
    """Uses micromamba if there is one, and otherwise a conda client that pip installs."""
    if shutil.which("micromamba"):
        output("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", *packages)
        return
    with scratch() as work:
        output(sys.executable, "-m", "venv", work)
        output(work / "bin/pip", "install", RATTLER)
        output(work / "bin/python", "-I", Path(__file__).with_name("rattler_install.py"), prefix, *packages)


def _programs(name: str, packages: Sequence[str]) -> Path:
    prefix, stamp = CACHE / name, " ".join(packages)
    with locked(name):
        if not is_current(prefix, stamp):
            log(f"installing {stamp}")
            shutil.rmtree(prefix, ignore_errors=True)
            _install_from_conda_forge(prefix, packages)
            (prefix / ".stamp").write_text(stamp)
    return prefix / "bin"


def khronos() -> Path:
    """The directory of the pinned glslang and SPIRV-Tools programs."""
    return _programs("tools", CONDA_PACKAGES)


def glslc() -> Path:
    return _programs("shaderc", ["shaderc=2026.3"]) / "glslc"


def wgsl2spv() -> Path:
    """The naga-based WGSL compiler whose source is in wgsl2spv/."""
    source, home = Path(__file__).parent / "wgsl2spv", CACHE / "wgsl2spv"
    # Under its own name, the manifest would make `cargo install --git` ask which of two packages is meant.
    files = ("Cargo.toml.in", "Cargo.lock", "src/main.rs")
    stamp = digest(*((source / name).read_bytes() for name in files))
    with locked("wgsl2spv"):
        if not is_current(home, stamp):
            log("building wgsl2spv")
            with scratch() as work:
                (work / "src").mkdir()
                for name in files:
                    shutil.copyfile(source / name, work / name.removesuffix(".in"))
                output("cargo", "build", "--locked", "--target-dir", "target", cwd=work)
                home.mkdir(exist_ok=True)
                (work / "target/debug/wgsl2spv").replace(home / "wgsl2spv")
            (home / ".stamp").write_text(stamp)
    return home / "wgsl2spv"
