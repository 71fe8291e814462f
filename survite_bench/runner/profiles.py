"""A draw's summaries, by which runs on different machines tell whether they drew the same data."""

import zlib

import numpy as np

from survite_bench.arrays import Floats, Integers
from survite_bench.core.dataset import Draw
from survite_bench.runner.store import Entry


def profile(draw: Draw, truth: Entry) -> dict[str, float | int | None]:
    """Make the draw's row of `RunRecord.draws`."""
    propensity, effect, knowledge = draw.truth.propensity, truth.arrays["effect"], truth.arrays["knowledge"]
    numbers = draw.train.X.select_dtypes("number").to_numpy(dtype=float, na_value=0.0)
    simulated = "pseudo_outcome" not in truth.arrays
    return {
        "train_rows": len(draw.train_rows),
        "test_rows": len(draw.test_rows),
        "covariates": draw.data.X.shape[1],
        "treated_share": float(draw.data.treatment.mean()),
        "censored_share": float(draw.data.censored.mean()),
        **({"competing_share": float(draw.data.competing.mean())} if truth.metadata["competing"] else {}),
        "poor_overlap_share": float(((propensity < 0.1) | (propensity > 0.9)).mean()),
        "effect_mean": float(effect.mean()) if simulated else None,
        "effect_sd": truth.metadata["spread"] if simulated else None,
        "covered_share": float((knowledge != 0).mean()),
        "mean_time": float(draw.train.time.mean()),
        # Weighted by position, so that another split or order of the same rows differs.
        "covariate_checksum": float(np.log1p(np.abs(numbers)).sum(axis=1) @ np.linspace(0, 1, len(numbers))),
        **_checksums(draw, np.nan_to_num(effect), knowledge),
        **({} if simulated else {"pseudo_outcome_checksum": _checksum(truth.arrays["pseudo_outcome"])}),
        "prior_coverage": draw.achieved.get("prior_coverage"),
        "prior_error": draw.achieved.get("prior_error"),
    }


def _checksums(draw: Draw, effect: Floats, knowledge: Integers) -> dict[str, float]:
    """Sum every number with a weight for its place, and hash all that is discrete, text included."""
    data = draw.data.take(np.concatenate([draw.train_rows, draw.validation_rows, draw.test_rows]).astype(int))
    numeric = data.X.select_dtypes("number")
    numbers = np.r_[numeric.to_numpy(dtype=float, na_value=-0.123).ravel(), data.time, effect]
    texts = [list(data.X), *(data.X[name].astype(str).tolist() for name in data.X if name not in numeric)]
    flags = np.r_[data.treatment, data.event + 2 * data.competing, knowledge].astype(np.int8).tobytes()
    return {
        "data_checksum": _checksum(np.arcsinh(np.clip(numbers, -1e300, 1e300))),
        "label_checksum": zlib.crc32("\n".join(map("\t".join, texts)).encode(errors="replace") + flags),
    }


def _checksum(numbers: Floats) -> float:
    # The norm keeps the sum far from 0, where a relative tolerance would mean nothing.
    return float(numbers @ np.cos(np.arange(len(numbers))) + 4 * np.linalg.norm(numbers))
