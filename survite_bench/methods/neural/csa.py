"""Counterfactual survival analysis (Chapfuwa et al. 2021)."""

from survite_bench.methods.neural.csa_family import CSAFamily


class CSA(CSAFamily):
    """Estimate effects on survival time with a generator of event times for each arm.

    Each arm's head turns a shared representation and random noise into an event time. An integral
    probability metric (IPM) keeps the two arms' representations alike.

    References
    ----------
    Chapfuwa, Assaad, Zeng, Pencina, Carin and Henao (2021). Enabling counterfactual survival analysis
    with balanced representations. ACM Conference on Health, Inference, and Learning.

    Zhao, Zhou, Gu and Ye (2022). Estimating the individual treatment effect on survival time based on
    prior knowledge and counterfactual prediction. Entropy 24(7), 975. Equation 1.
    """
