"""Turn one covariate into columns of numbers: a measurement by `NumberEncoder`, labels by `LabelEncoder`."""

import warnings

import numpy as np
import pandas as pd
from scipy.special import fdtrc

from survite_bench.arrays import Flags, Floats, Integers
from survite_bench.core.columns import (
    MOST_CODES,
    as_labels,
    as_numbers,
    commonest_first,
    is_text,
    usual_range,
)
from survite_bench.core.data import SurvivalData
from survite_bench.core.errors import InputError, UnseenLevelWarning, WildValueWarning, listing
from survite_bench.core.kaplan_meier import kaplan_meier

# The rows that an indicator of missing or wild values needs, unless they are a twentieth of the table.
FEWEST_FLAGGED = 5
# These apply to a column of more than `MOST_CODES` labels.
MAX_LEVELS = 100
FEWEST_IN_LEVEL = 30
SIGNIFICANCE = 0.01
BLANK = ""


class NumberEncoder:
    """Encode a measurement as its value, with indicators of where it is missing and where it is wild.

    Both kinds take the training median. Moving a wild value only to the nearest usual one is not enough: at
    the end of a skewed column, one wrong row can still undo much of a Cox model's adjustment.
    `usual_range` decides which values are wild.

    Attributes
    ----------
    names, notes : list of str
        As in `Preprocessor`.
    """

    def __init__(self, column: pd.Series) -> None:
        """Learn the usual range and the median, and which indicators have enough rows to be of use."""
        name = self._name = column.name
        numbers = self._read(column)
        self._usual = usual_range(numbers)
        flags = self._flags(numbers)
        counts = {kind: np.count_nonzero(rows) for kind, rows in flags.items()}
        self._indicated = [kind for kind in flags if counts[kind] >= min(FEWEST_FLAGGED, len(numbers) / 20)]
        self.names = [str(name), *(f"{name} is {kind}" for kind in self._indicated)]
        self.notes = [self._describe(column, flags["wild"])] if counts["wild"] else []
        if counts["missing"]:
            flagged = ", and an indicator of them added" if "missing" in self._indicated else ""
            self.notes.append(f"{name!r} had {counts['missing']} missing values imputed{flagged}.")

    def transform(self, column: pd.Series) -> Floats:
        """Encode any rows, with a warning if a value is wild. Shape (len(names), n)."""
        numbers = self._read(column)
        flags = self._flags(numbers)
        if flags["wild"].any():
            warnings.warn(self._describe(column, flags["wild"]), WildValueWarning, stacklevel=2)
        values = np.where(flags["missing"] | flags["wild"], self._usual.median, numbers)
        return np.array([values, *(flags[kind] for kind in self._indicated)])

    def _read(self, column: pd.Series) -> Floats:
        numbers = as_numbers(column)
        if not np.isfinite(numbers).all():
            if np.isinf(numbers).any():
                raise InputError(f"The covariate {self._name!r} has an infinite value.")
            if (text := is_text(column, numbers)).any():
                found = listing(column[text].unique(), 3)
                raise InputError(f"{self._name!r} held numbers in training, but now has {found}.")
        return numbers

    def _flags(self, numbers: Floats) -> dict[str, Flags]:
        return {"missing": np.isnan(numbers), "wild": self._usual.wild(numbers)}

    def _describe(self, column: pd.Series, wild: Flags) -> str:
        return (
            f"{self._name!r} has {listing(as_labels(column[wild]).unique(), 3)} in {wild.sum()} of "
            f"{len(wild)} rows, far outside its usual range. Such a value counts as unknown."
        )


class LabelEncoder:
    """Encode labels as an indicator for each level but the commonest. A blank is a level like any other.

    Hundreds of indicators would drown the other covariates and the treatment. So with more than 10 levels,
    a level gets an indicator only if it has a tenth of the rows, or if it has 30 rows and the outcome
    differs between levels. If the column may be a confounder, each level's share of treated patients is
    added. Among patients with the same share, treatment is unrelated to the level: so that one column
    adjusts for every level, however small.

    Attributes
    ----------
    names, notes : list of str
        As in `Preprocessor`.

    References
    ----------
    Mundlak (1978). On the pooling of time series and cross section data. Econometrica 46, 69-85.
    """

    def __init__(self, column: pd.Series, outcomes: SurvivalData | None = None) -> None:
        """Learn the levels. Without `outcomes`, the commonest 100 get indicators."""
        name = self._name = column.name
        labels = as_labels(column).fillna(BLANK)
        counts = commonest_first(labels)
        self._levels, self._shares = counts.index, None
        kept = min(len(counts), MAX_LEVELS)
        if len(counts) > MOST_CODES and outcomes is not None:
            is_prognostic, self._shares = _screen(self._levels.get_indexer(labels), outcomes)
            fewest = min(len(column) / 10, FEWEST_IN_LEVEL if is_prognostic else np.inf)
            # Beside the shares, indicators for all levels but one would be collinear.
            kept = min(kept, (counts >= fewest).sum(), len(counts) - 2 * (self._shares is not None))
        self._pools = kept < len(counts)
        # In a column of ticks and blanks, a new label such as "no" is more like a blank than a tick.
        self._reference = self._levels.get_loc(BLANK) if len(counts) == 2 and BLANK in counts else 0
        self._indicated = np.arange(kept) if self._pools else np.delete(np.arange(kept), self._reference)
        levels = self._levels[self._indicated]
        self.names = [f"{name}={level}" if level else f"{name} is missing" for level in levels]
        self.notes = []
        if BLANK in counts:
            self.notes.append(f"{name!r} had {counts[BLANK]} missing values, kept as a level of their own.")
        if self._shares is not None:
            self.names.append(f"{name}: treated share")
            self.notes.append(
                f"{name!r} has {len(counts)} levels. It enters as each level's share of treated patients, "
                f"with indicators for the commonest {kept}."
            )
        elif self._pools:
            use = f"only the commonest {kept} are told apart" if kept else "it was left out"
            reason = "" if outcomes is None else ", and no sign of being a confounder"
            self.notes.append(f"{name!r} has {len(counts)} levels{reason}: {use}.")

    def transform(self, column: pd.Series) -> Floats:
        """Encode any rows. A new level joins the pooled ones, if there are any. Shape (len(names), n)."""
        labels = as_labels(column).fillna(BLANK)
        codes = self._levels.get_indexer(labels)
        if not self._pools and (unseen := (codes < 0) & (labels != BLANK).to_numpy()).any():
            reference = self._levels[self._reference]
            warnings.warn(
                f"{self._name!r} has levels that training did not see ({listing(labels[unseen].unique())}); "
                f"they count as {f'its most common level, {reference!r}' if reference else 'missing'}.",
                UnseenLevelWarning,
                stacklevel=2,
            )
        indicators = (codes == self._indicated[:, None]).astype(float)
        return indicators if self._shares is None else np.vstack([indicators, self._shares[codes]])


def _screen(codes: Integers, data: SurvivalData) -> tuple[bool, Floats | None]:
    """Tell whether outcomes or effects differ by level, and give a possible confounder's treated shares.

    The last share, for the code -1 of a new level, is the whole sample's.
    """
    residuals = np.empty(len(data))
    for arm in (0, 1):
        rows = data.treatment == arm
        curve = kaplan_meier(data.time[rows], data.event[rows])
        hazard = np.append(0.0, np.cumsum(curve.events / curve.at_risk))
        residuals[rows] = data.event[rows] - hazard[np.searchsorted(curve.times, data.time[rows], "right")]
    treated = data.treatment - data.treatment.mean()
    is_prognostic = min(_p_value(codes, residuals), _p_value(codes, residuals * treated)) < SIGNIFICANCE
    # A column that predicts the outcome needs only a hint of imbalance to be worth adjusting for.
    if _p_value(codes, treated) >= (0.5 if is_prognostic else SIGNIFICANCE):
        return is_prognostic, None
    shares = np.bincount(codes, data.treatment) / np.bincount(codes)
    return is_prognostic, np.append(shares, data.treatment.mean()) if np.ptp(shares) else None


def _p_value(codes: Integers, values: Floats) -> float:
    """Test whether the mean differs between levels, by one-way analysis of variance."""
    counts = np.bincount(codes)
    means = np.bincount(codes, values) / counts
    between, within = counts @ (means - values.mean()) ** 2, ((values - means[codes]) ** 2).sum()
    degrees = len(counts) - 1, len(codes) - len(counts)
    if not (between and degrees[1]):
        return 1.0
    return float(fdtrc(*degrees, between / degrees[0] / (within / degrees[1]))) if within else 0.0
