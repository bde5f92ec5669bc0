"""Real shaders by other people, compiled from pinned packages into the cache."""

from .builder import build
from .index import Shader, pick, read_index
from .tools import khronos

__all__ = ["Shader", "build", "khronos", "pick", "read_index"]
