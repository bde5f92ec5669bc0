"""Just enough SPIR-V to count, compare and reflect modules."""
