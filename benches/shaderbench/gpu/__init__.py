"""Compiles and runs SPIR-V modules on Mesa's drivers, without a GPU."""
