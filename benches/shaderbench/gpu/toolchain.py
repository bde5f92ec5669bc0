"""A private Mesa, unpacked from Debian packages, and the native programs that use it.

Nothing is installed on the system: the packages bring their own libc, and every
program is started through their dynamic loader.
"""

import fcntl
import os
import platform
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .. import cache
from ..process import BenchError, log, output

SUITE = "trixie"  # Mesa itself comes from this suite's backports.
PACKAGES = (
    "mesa-vulkan-drivers",
    "mesa-drm-shim",
    "libgl1-mesa-dri",
    "libegl-mesa0",
    "libegl1",
    "spirv-cross",
    "libvulkan-dev",
    "libdrm-dev",
    "libegl-dev",
)
HEADER_DIRECTORIES = ("vulkan", "vk_video", "libdrm", "xf86drm.h", "EGL", "KHR", "GL")

SOURCES = Path(__file__).resolve().parent / "native"
CACHE = cache.CACHE / "gpu"
ROOT = CACHE / f"mesa-{SUITE}"
LIBRARIES = ROOT / "usr/lib/x86_64-linux-gnu"


@contextmanager
def _cache_lock() -> Iterator[None]:
    CACHE.mkdir(parents=True, exist_ok=True)
    with open(CACHE / "lock", "w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield


def _debian_mirror() -> str:
    """The mirror that this system's apt already uses."""
    if mirror := os.environ.get("DEBIAN_MIRROR"):
        return mirror
    release = platform.freedesktop_os_release().get("VERSION_CODENAME")
    targets = output("apt-get", "indextargets", "--no-release-info", "--format", "$(RELEASE) $(REPO_URI)")
    for line in targets.splitlines():
        name, _, uri = line.partition(" ")
        if name == release and "debian" in uri:
            return uri
    raise BenchError("no Debian mirror among apt's sources; set DEBIAN_MIRROR")


def ensure_mesa() -> None:
    """Download and unpack the packages, once."""
    with _cache_lock():
        if ROOT.exists():
            return
        log(f"unpacking Mesa into {ROOT} (once)")
        with tempfile.TemporaryDirectory(dir=CACHE) as name:
            state = Path(name)
            for directory in ("lists/partial", "archives/partial", "empty", "root/include"):
                (state / directory).mkdir(parents=True)
            (state / "status").touch()
            source = f"deb [arch=amd64 signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] {_debian_mirror()}"
            (state / "sources.list").write_text(f"{source} {SUITE} main\n{source} {SUITE}-backports main\n")
            settings = {
                "Dir::Etc::sourcelist": state / "sources.list",
                "Dir::Etc::sourceparts": state / "empty",
                "Dir::State::lists": state / "lists",
                "Dir::State::status": state / "status",
                "Dir::Cache": state,
                "Debug::NoLocking": "true",
            }
            apt = ["apt-get", *(f"-o{key}={value}" for key, value in settings.items())]
            output(*apt, "update")
            output(
                *apt,
                "install",
                "--download-only",
                "--yes",
                "--no-install-recommends",
                "-t",
                f"{SUITE}-backports",
                *PACKAGES,
            )
            for package in sorted((state / "archives").glob("*.deb")):
                output("dpkg-deb", "--extract", package, state / "root")
            # Expose the graphics headers alone, so that libc's still match the host compiler.
            for header in HEADER_DIRECTORIES:
                (state / "root/include" / header).symlink_to(f"../usr/include/{header}")
            (state / "root").rename(ROOT)


def build(source_name: str, *flags: object) -> Path:
    """Compile one file of native/, unless this version of it is already in the cache."""
    ensure_mesa()
    source = SOURCES / source_name
    program = CACHE / f"{source.stem}-{cache.digest(source.read_bytes())[:12]}"
    with _cache_lock():
        if not program.exists():
            partial = program.with_suffix(".partial")
            compiler = ["g++", "-std=c++20"] if source.suffix == ".cpp" else ["gcc"]
            output(
                *compiler,
                "-O1",
                "-Wall",
                f"-I{ROOT}/include",
                f"-I{ROOT}/include/libdrm",
                source,
                *flags,
                "-Wl,--allow-shlib-undefined",
                "-o",
                partial,
            )
            shutil.move(partial, program)
    return program


def launch_command(program: Path, preload: Path | None = None) -> list[str]:
    """The command line that runs `program` against the private libraries."""
    command = [LIBRARIES / "ld-linux-x86-64.so.2", "--library-path", LIBRARIES]
    if preload:
        command += ["--preload", preload]
    return [str(word) for word in (*command, program)]


def manifest(icd: str) -> Path:
    """The file that names to Vulkan's loader the driver that Mesa calls `icd`."""
    return ROOT / f"usr/share/vulkan/icd.d/{icd}_icd.json"
