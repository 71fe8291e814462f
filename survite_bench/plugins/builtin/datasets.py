"""The built-in data sets."""

DATASETS = {
    "actg": ("datasets.actg:ACTG", "Zhao et al.'s outcomes and rules on ACTG175 covariates, with dials"),
    "actg_csa": ("datasets.actg_csa:ACTGCSA", "Chapfuwa et al.'s outcomes on ACTG175 covariates"),
    "cohort": ("datasets.cohort:Cohort", "Simulated outcomes on a real covariate table, or on yours"),
    "synthetic": ("datasets.synthetic:Synthetic", "Simulated outcomes on correlated, mixed covariates"),
    "survhte": ("datasets.survhte:SurvHTE", "The 40 synthetic cells of SurvHTE-Bench"),
    "cui": ("datasets.cui:Cui", "The four scenarios of Cui et al. (2023)"),
    "fitted": ("datasets.fitted.generator:Fitted", "Outcomes learned from a real cohort, or from yours"),
    "trial": ("datasets.trial:Trial", "A real randomised trial, confounded by rejection sampling"),
}
