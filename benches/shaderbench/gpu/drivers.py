"""The compilers, and how each is reached."""

import re
import subprocess
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from ..spirv.binary import Unsupported
from ..spirv.reflect import Module
from . import toolchain
from .worker import Worker, WorkerError, vulkan_worker

Statistics = dict[str, Any]


def _shim(name: str) -> Path:
    if name == "i915":
        return toolchain.build("i915_stub.c", "-shared", "-fPIC")
    return toolchain.LIBRARIES / f"lib{name}_noop_drm_shim.so"


@dataclass(frozen=True)
class VulkanDriver:
    description: str
    icd: str
    shim: str
    environment: dict[str, str]

    def preload(self) -> Path:
        return _shim(self.shim)

    def start(self) -> Worker:
        return vulkan_worker(self.icd, self.preload(), self.environment)

    def compile(self, worker: Worker, module: Module, seconds: float) -> list[Statistics]:
        request = worker.pipeline(module, execute=False).request(module, worker.directory)
        return list(worker.ask(request + " statistics", seconds)["executables"])


@dataclass(frozen=True)
class NouveauGlDriver:
    """Nouveau's nv50_ir compiler is only reachable through OpenGL, so modules go through SPIRV-Cross."""

    description: str
    chipset: str

    def start(self) -> Worker:
        program = toolchain.build("gl_worker.cpp", toolchain.LIBRARIES / "libEGL.so.1")
        return Worker(
            toolchain.launch_command(program, _shim("nouveau")),
            {
                "NOUVEAU_CHIPSET": self.chipset,
                "NOUVEAU_USE_ZINK": "false",
                "MESA_LOADER_DRIVER_OVERRIDE": "nouveau",
                "MESA_GL_VERSION_OVERRIDE": "4.6",
                "MESA_GLSL_VERSION_OVERRIDE": "460",
                "MESA_EXTENSION_OVERRIDE": "+GL_ARB_compute_shader",  # Tesla exposes compute to OpenGL ES only.
                "__EGL_VENDOR_LIBRARY_DIRS": str(toolchain.ROOT / "usr/share/glvnd/egl_vendor.d"),
            },
        )

    def compile(self, worker: Worker, module: Module, seconds: float) -> list[Statistics]:
        command = [
            *toolchain.launch_command(toolchain.ROOT / "usr/bin/spirv-cross"),
            "-",
            "--version",
            "450",
            "--no-es",
            "--separate-shader-objects",
            "--glsl-emit-push-constant-as-ubo",
            "--no-support-nonzero-baseinstance",
        ]
        try:
            glsl = subprocess.run(command, input=module.binary, capture_output=True, timeout=seconds)
        except subprocess.TimeoutExpired:
            raise WorkerError("timeout") from None
        if glsl.returncode:
            raise Unsupported("spirv-cross: " + glsl.stderr.decode(errors="replace").strip()[-200:])
        path = worker.directory / "shader.glsl"
        # Vulkan's binding numbers may exceed OpenGL's limits, and do not affect the code.
        path.write_bytes(re.sub(rb"\bbinding = \d+", b"binding = 0", glsl.stdout))
        stage, mesa_stage = {"vertex": (0x8B31, 0), "fragment": (0x8B30, 4), "compute": (0x91B9, 5)}[module.stage]
        messages = worker.ask(f'{stage} "{path}"', seconds)["messages"].split(";")
        return [
            {key: int(value) for key, value in re.findall(r"(\w+): (\d+)", message)}
            for message in messages
            if message.startswith(f"type: {mesa_stage},")
        ]


Driver = VulkanDriver | NouveauGlDriver

DRIVERS: dict[str, Driver] = {
    # Without nonggc, primitive culling code is added to every vertex shader.
    "radv": VulkanDriver(
        "AMD RDNA2 (Navi 21), ACO", "radeon", "amdgpu", {"AMDGPU_GPU_ID": "navi21", "RADV_DEBUG": "nonggc"}
    ),
    "radv-gcn": VulkanDriver("AMD GCN4 (Polaris 10), ACO", "radeon", "amdgpu", {"AMDGPU_GPU_ID": "polaris10"}),
    "intel-gen7": VulkanDriver("Intel Ivy Bridge, elk", "intel_hasvk", "i915", {"I915_STUB_PCI_ID": "0162"}),
    "intel-gen7.5": VulkanDriver("Intel Haswell, elk", "intel_hasvk", "i915", {"I915_STUB_PCI_ID": "0412"}),
    "intel-gen8": VulkanDriver("Intel Broadwell, elk", "intel_hasvk", "i915", {"I915_STUB_PCI_ID": "1616"}),
    "intel-gen9": VulkanDriver("Intel Skylake, brw", "intel", "i915", {"I915_STUB_PCI_ID": "1912"}),
    "intel-gen11": VulkanDriver("Intel Ice Lake, brw", "intel", "i915", {"I915_STUB_PCI_ID": "8a52"}),
    "intel-gen12": VulkanDriver("Intel Tiger Lake, brw", "intel", "i915", {"I915_STUB_PCI_ID": "9a49"}),
    "intel-gen12.5": VulkanDriver("Intel Arc A770, brw", "intel", "i915", {"I915_STUB_PCI_ID": "56a0"}),
    "adreno-630": VulkanDriver("Adreno 630, ir3", "freedreno", "freedreno", {"FD_GPU_ID": "630"}),
    "adreno-740": VulkanDriver("Adreno 740, ir3", "freedreno", "freedreno", {"FD_GPU_ID": "740"}),
    "nv50": NouveauGlDriver("NVIDIA Tesla (GT215), nv50_ir", "a3"),
    "nvc0": NouveauGlDriver("NVIDIA Fermi (GF100), nv50_ir", "c0"),
    "nvk-kepler": VulkanDriver("NVIDIA Kepler (GK110), NAK", "nouveau", "nouveau", {"NOUVEAU_CHIPSET": "f0"}),
    "nvk-turing": VulkanDriver("NVIDIA Turing (TU102), NAK", "nouveau", "nouveau", {"NOUVEAU_CHIPSET": "162"}),
}
