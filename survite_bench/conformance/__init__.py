"""The checks behind `survite_bench.testing`.

A check returns None, or what it saw. Its docstring's first line names it, and the rest is the remedy.
"""
