"""A trial in which treatment only starts to work after a delay, as immunotherapy often does."""

import numpy as np
import pandas as pd
from pydantic import NonNegativeFloat

import survite_bench as sb
from survite_bench.arrays import Floats, Rows
from survite_bench.seeds import stream
from survite_bench.simulate import Size, assemble, random_split, truth_from_survival


class DelayedEffect(sb.Dataset):
    """Constant hazards. After `delay` months, treatment lowers the hazard the more, the higher a marker."""

    n: Size = 2000
    delay: NonNegativeFloat = 4.0

    @property
    def default_estimand(self) -> sb.RMST:
        return sb.RMST(24)

    def sample(self, seed: int = 0) -> sb.Draw:
        random, n = stream(seed, "delayed_effect"), self.n
        age, marker = random.normal(62, 9, n), random.random(n)
        early = 0.05 * np.exp(0.03 * (age - 62))
        late = np.column_stack([early, early * np.exp(0.2 - 1.5 * marker)])

        def survival(time: float, arm: int, rows: Rows) -> Floats:
            return np.exp(-early[rows] * min(time, self.delay) - late[rows, arm] * max(time - self.delay, 0))

        # Time runs as in the control arm up to the delay, and is then stretched by the fall in hazard.
        control = random.exponential(1 / early)
        treated = np.minimum(control, self.delay) + np.maximum(control - self.delay, 0) * early / late[:, 1]
        truth = truth_from_survival(survival, np.column_stack([control, treated]), np.full(n, 0.5))
        X = pd.DataFrame({"age": age, "marker": marker})
        treatment, censoring = random.random(n) < truth.propensity, random.uniform(12, 48, n)
        return assemble(X, truth, treatment, censoring, random_split(n, seed))
