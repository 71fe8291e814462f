"""Moved to `threads`."""

from survite_bench.methods.neural.threads import using_threads as using_threads
