"""The pinned compilers and validator, installed into the cache on first use."""

import shutil
from pathlib import Path

from ..cache import CACHE, digest, is_current, locked, scratch
from ..process import log, output

CONDA_PACKAGES = ("glslang=16.6.0", "spirv-tools=2026.4")


def khronos() -> Path:
    """The directory of the pinned glslang and SPIRV-Tools programs."""
    prefix, stamp = CACHE / "tools", " ".join(CONDA_PACKAGES)
    with locked("tools"):
        if not is_current(prefix, stamp):
            log(f"installing {stamp}")
            shutil.rmtree(prefix, ignore_errors=True)
            output("micromamba", "create", "-y", "-q", "-p", prefix, "-c", "conda-forge", *CONDA_PACKAGES)
            (prefix / ".stamp").write_text(stamp)
    return prefix / "bin"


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
