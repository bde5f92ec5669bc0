"""Runs the measures for docs/performance.md, and writes its tables and chart."""
