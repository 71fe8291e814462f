"""What the Cox, Weibull and random survival forest methods share."""
