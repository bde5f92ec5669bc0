"""Passes the shaders of tests/traps through an optimizer, and checks what comes out."""
