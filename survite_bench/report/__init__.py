"""Statistics, tables, figures and pages. Everything here is computed from a `RunRecord`."""
