"""Benchmarks against peers; start them with ``bench/run``."""
