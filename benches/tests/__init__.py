"""Tests of the benchmarks' own arithmetic and bookkeeping. They need neither the corpus nor a driver."""
