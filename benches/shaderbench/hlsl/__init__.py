"""The real DXC, and large modules in HLSL, Slang and GLSL."""

import tomllib
from pathlib import Path

from ..corpus import packages
from ..corpus.builder import MANIFEST

HERE = Path(__file__).parent
CORPUS = tomllib.loads(MANIFEST.read_text(encoding="utf-8"))
PACKAGES = CORPUS["package"] | tomllib.loads((HERE / "packages.toml").read_text(encoding="utf-8"))


def package(key: str) -> Path:
    return packages.fetch(PACKAGES[key])
