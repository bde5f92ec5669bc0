"""Fetches, verifies and unpacks the pinned packages that the shaders come from."""

import os
import shutil
import sys
import tarfile
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from ..cache import CACHE, digest, is_current, locked, scratch
from ..process import BenchError, log, output

FOLDER = CACHE / "corpus-packages"

Table = Mapping[str, Any]  # A table of the manifest.


def _download(spec: Table, work: Path) -> Path:
    """Fetch one archive with its registry's own client."""
    name, version = spec["name"], spec["version"]
    match spec["registry"]:
        case "cargo":  # `cargo info` fetches the one crate and none of its dependencies.
            output("cargo", "info", f"{name}@{version}", cwd=work)
            home = Path(os.environ.get("CARGO_HOME") or Path.home() / ".cargo")
            found = sorted(home.glob(f"registry/cache/*/{name}-{version}.crate"))
        case "npm":
            output("npm", "pack", "--silent", "--ignore-scripts", f"{name}@{version}", cwd=work)
            found = sorted(work.glob("*.tgz"))
        case "pip":
            output(
                sys.executable,
                "-m",
                "pip",
                "download",
                "--no-deps",
                "--only-binary=:all:",
                "--python-version=3.11",
                f"--platform={spec['platform']}",
                f"{name}=={version}",
                cwd=work,
            )
            found = sorted(work.glob("*.whl"))
        case "apt":
            try:
                output("apt-get", "download", f"{name}={version}", cwd=work)
            except BenchError:  # A new machine has no package lists yet.
                if os.geteuid() != 0:
                    raise
                output("apt-get", "update")
                output("apt-get", "download", f"{name}={version}", cwd=work)
            found = sorted(work.glob("*.deb"))
        case other:
            raise BenchError(f"{name}: unknown registry {other!r}")
    if not found:
        raise BenchError(f"{name} {version}: the download left no archive")
    return found[0]


def _unpack(archive: Path, keep: Sequence[str], work: Path) -> Path:
    """Unpack the members whose paths start with one of `keep`."""
    out = work / "unpacked"

    def wanted(name: str) -> bool:
        return name.startswith(tuple(keep)) and not name.startswith("/") and ".." not in name.split("/")

    if archive.suffix == ".deb":
        output("dpkg-deb", "--extract", archive, out)
    elif archive.suffix == ".whl":
        with zipfile.ZipFile(archive) as wheel:
            wheel.extractall(out, [name for name in wheel.namelist() if wanted(name)])
    else:
        with tarfile.open(archive) as tar:
            for member in tar:
                name = member.name.partition("/")[2]  # Crates and npm tarballs have one top directory.
                if member.isfile() and wanted(name) and (stream := tar.extractfile(member)):
                    (out / name).parent.mkdir(parents=True, exist_ok=True)
                    (out / name).write_bytes(stream.read())
    return out


def fetch(spec: Table) -> Path:
    """The unpacked files of one pinned package."""
    home = FOLDER / f"{spec['name'].replace('/', '-')}-{spec['version']}"
    keep = spec.get("keep", [""])
    stamp = digest(spec["sha256"], *keep)
    with locked(f"package-{digest(str(home))[:12]}"):
        if not is_current(home, stamp):
            log(f"fetching {spec['name']} {spec['version']}")
            with scratch() as work:
                archive = _download(spec, work)
                if (actual := digest(archive.read_bytes())) != spec["sha256"]:
                    raise BenchError(f"{archive.name}: SHA-256 is {actual}, not {spec['sha256']}")
                unpacked = _unpack(archive, keep, work)
                shutil.rmtree(home, ignore_errors=True)
                FOLDER.mkdir(parents=True, exist_ok=True)
                unpacked.rename(home)
            (home / ".stamp").write_text(stamp)
    return home
