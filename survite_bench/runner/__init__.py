"""Plan a study, fit its cells under supervision, store them, and score them."""
