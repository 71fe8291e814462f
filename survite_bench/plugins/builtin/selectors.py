"""The built-in selectors: each name's ``module:attribute`` and summary."""

SELECTORS = {
    name: (f"selection.selectors:{name}", summary)
    for name, summary in {
        "least_dr_loss": "The candidate with the least doubly robust loss",
        "least_r_loss": "The candidate with the least R-loss",
        "least_factual_loss": "The candidate that best predicts the observed outcomes",
        "nearest_to_reference": "The candidate nearest to a reference method",
        "exponential_weights": "Weights that fall exponentially with the R-loss",
        "q_aggregation": "Q-aggregation on the doubly robust loss (Lan and Syrgkanis 2024)",
        "plain_mean": "The same weight for every candidate",
    }.items()
}
