"""Speed benchmarks. docs/performance.md says how to run them."""

# First of all, since it limits the threads of libraries that are not yet loaded.
from benchmarks import suite as suite
