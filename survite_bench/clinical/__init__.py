"""From a user's table to checked patients: its rows, arms, outcome and covariates, and what is refused."""
