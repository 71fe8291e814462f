"""The built-in methods."""

METHODS = {
    "cox": (
        "methods.classical.cox:Cox",
        "Cox model with treatment as a covariate",
    ),
    "cox_per_arm": (
        "methods.classical.cox:CoxPerArm",
        "A Cox model for each arm",
    ),
    "cox_interactions": (
        "methods.classical.cox_interactions:CoxInteractions",
        "Cox model with shrunken treatment-by-covariate terms",
    ),
    "fine_gray": (
        "methods.classical.fine_gray:FineGray",
        "Fine-Gray model of one cause's incidence, with treatment as a covariate",
    ),
    "aft": (
        "methods.classical.aft:AFT",
        "Weibull accelerated failure time model with treatment as a covariate",
    ),
    "aft_per_arm": (
        "methods.classical.aft:AFTPerArm",
        "A Weibull model for each arm",
    ),
    "rsf": (
        "methods.classical.rsf:RSF",
        "Random survival forest with treatment as a covariate",
    ),
    "rsf_per_arm": (
        "methods.classical.rsf:RSFPerArm",
        "A random survival forest for each arm",
    ),
    "csa": (
        "methods.neural.csa:CSA",
        "Counterfactual survival analysis (Chapfuwa et al. 2021)",
    ),
    "csa_info": (
        "methods.neural.csa:CSAInfo",
        "CSA with a model of the censoring time",
    ),
    "csa_dragonnet": (
        "methods.neural.csa:CSADragonnet",
        "CSA with a propensity head (Zhao et al. 2022)",
    ),
    "cdnepk": (
        "methods.neural.cdnepk:CDNEPK",
        "CSA-Dragonnet with prior knowledge (Zhao et al. 2022)",
    ),
    "dragonnet": (
        "methods.neural.least_squares:Dragonnet",
        "Dragonnet (Shi et al. 2019); ignores censoring",
    ),
    "cfr": (
        "methods.neural.least_squares:CFR",
        "Counterfactual regression (Shalit et al. 2017); ignores censoring",
    ),
    "deepsurv": (
        "methods.neural.deepsurv:DeepSurv",
        "Neural Cox model with treatment as a covariate",
    ),
    "survite": (
        "methods.neural.survite:SurvITE",
        "Balanced discrete-time hazards (Curth et al. 2021)",
    ),
    "survival_forest": (
        "methods.forests.survival_forest:SurvivalForest",
        "Honest survival forest",
    ),
    "csf": (
        "methods.forests.csf:CausalSurvivalForest",
        "Causal survival forest (Cui et al. 2023), with intervals",
    ),
    "dr_learner": (
        "methods.forests.score_regression:DRLearner",
        "Regression on a doubly robust pseudo-outcome",
    ),
    "double_ml": (
        "methods.forests.score_regression:DoubleML",
        "Residual-on-residual regression, robust to censoring",
    ),
    "r_lasso": (
        "methods.forests.r_lasso:RLasso",
        "R-learner with the lasso, robust to censoring",
    ),
    "x_learner": (
        "methods.forests.x_learner:XLearner",
        "X-learner (Kunzel et al. 2019) on a censoring-robust outcome",
    ),
    "hazard_stack": (
        "methods.hazard_stack:HazardStack",
        "This project's ensemble of hazard models",
    ),
    "pretrained": (
        "methods.pretrained.method:Pretrained",
        "This project's pretrained network, with intervals",
    ),
    "blend": (
        "methods.blend:Blend",
        "This project's average of a pretrained network and Bayesian hazard models, with intervals",
    ),
    "boosted_hazard": (
        "methods.boosted_hazard:BoostedHazard",
        "Gradient-boosted discrete-time hazards",
    ),
    "average_effect": (
        "methods.forests.average_effect:AverageEffect",
        "The doubly robust average effect, for everyone",
    ),
}
OWN_METHODS = ("hazard_stack", "pretrained", "blend")
