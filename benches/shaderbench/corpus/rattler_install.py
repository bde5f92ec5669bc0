"""Installs packages from conda-forge without micromamba. Usage: rattler_install.py PREFIX PACKAGE...

It runs in a Python environment of its own, which has py-rattler.
"""

import asyncio
import sys

import rattler  # type: ignore[import-not-found]


async def install(prefix: str, *packages: str) -> None:
    records = await rattler.solve(["conda-forge"], packages, virtual_packages=rattler.VirtualPackage.detect())
    await rattler.install(records, prefix, show_progress=False)


if __name__ == "__main__":
    asyncio.run(install(*sys.argv[1:]))
