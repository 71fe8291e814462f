"""Analyse a real cohort, which has no truth in it: section 6 of Zhao et al. (2022), with checks."""
