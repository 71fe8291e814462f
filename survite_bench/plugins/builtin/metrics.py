"""The built-in metrics."""

SIMULATION_METRICS = {
    name: (f"metrics:{name}", title)
    for name, title in {
        "pehe": "PEHE",
        "relative_pehe": "Relative PEHE",
        "ate_error": "ATE error",
        "realised_pehe": "PEHE against realised differences",
        "realised_ate_error": "ATE error against realised differences",
        "pehe_covered": "PEHE among patients whom the rules cover",
        "pehe_uncovered": "PEHE among patients whom no rule covers",
        "rule_violation": "Share of covered patients whose prediction breaks a rule",
        "sign_accuracy": "Sign accuracy",
        "regret": "Regret of treating by the prediction",
        "rank_correlation": "Rank correlation",
        "true_autoc": "Area under the targeting operator characteristic",
        "top_fifth_value": "Gain from treating the fifth ranked highest in place of any fifth",
        "invented_effect": "Size of the predictions where there is no effect, in per cent of the horizon",
        "calibration_slope": "Calibration slope of effects",
        "interval_coverage": "Coverage of 95% intervals",
        "interval_width": "Width of 95% intervals",
        "concordance": "Factual concordance",
        "brier": "Factual integrated Brier score",
    }.items()
}
# A real trial has no true effects. Of the metrics above, only those of observed outcomes apply to it.
TRIAL_METRICS = {
    name: (f"metrics.trial:{name}", title)
    for name, title in {
        "gain": "Fall in squared PEHE from predicting no effect, in squared per cent of the horizon",
        "trial_ate_error": "Distance from the held-out patients' average effect, in per cent of the horizon",
        "autoc": "Area under the targeting operator characteristic, in per cent of the horizon",
        "trial_calibration_slope": "Calibration slope of effects, against pseudo-outcomes",
    }.items()
} | {name: SIMULATION_METRICS[name] for name in ("concordance", "brier")}
SELECTION_METRICS = {"excess_error": ("metrics:excess_error", "PEHE over the best candidate's")}
SELECTION_METRICS |= SIMULATION_METRICS
METRICS = SELECTION_METRICS | TRIAL_METRICS
