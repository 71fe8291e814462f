"""This project's own method: a stack of sparse Bayesian hazard models. See docs/hazard_stack.md."""

from survite_bench.methods.hazard_stack.stack import HazardStack

__all__ = ["HazardStack"]
