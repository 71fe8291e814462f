"""Prior rules in an analysis: matched to the table's columns, and checked against the data."""

from pathlib import Path

import numpy as np
import pandas as pd

from survite_bench.analysis.evidence import observed_effect
from survite_bench.arrays import Flags, Floats
from survite_bench.clinical.names import find_column
from survite_bench.core.errors import InputError, option
from survite_bench.core.prior import Condition, Knowledge, PriorKnowledge, Rule
from survite_bench.core.sampling import Sampling


def read_rules(prior: PriorKnowledge | str | Path | None) -> PriorKnowledge:
    """Return the rules as given, or from their file, which must hold at least one."""
    if prior is None or isinstance(prior, PriorKnowledge):
        return prior or PriorKnowledge()
    if not (rules := PriorKnowledge.from_toml(prior)).rules:
        raise InputError(f"{prior} holds no rules. Each rule starts with a line [[rule]].")
    return rules


def match_rules(prior: PriorKnowledge, table: pd.DataFrame, X: pd.DataFrame) -> PriorKnowledge:
    """Return the rules, with their columns spelt as the table spells them, once they are known to apply."""

    def spelt(name: str) -> str:
        column = find_column(name, table.columns, "in a prior rule:")
        if column not in X:
            raise InputError(
                f"A prior rule uses {column!r}, which is not a covariate. "
                f"See {option('covariates')} and {option('ignore')}."
            )
        return column

    def matched(rule: Rule) -> Rule:
        where = {spelt(name): condition for name, condition in rule.where.items()}
        score = tuple(item.model_copy(update={"column": spelt(item.column)}) for item in rule.score)
        return rule.model_copy(update={"where": where, "score": score})

    prior = PriorKnowledge([matched(rule) for rule in prior.rules])
    prior.labels(X)
    return prior


def rule_labels(prior: PriorKnowledge, X: pd.DataFrame) -> dict[str, np.ndarray]:
    """Return the output's column of what the rules say of each patient, if there are rules."""
    words = np.array(["" if each is Knowledge.UNKNOWN else each.name.lower() for each in Knowledge])
    return {"prior": words[prior.labels(X)]} if prior.rules else {}


def check_rules(
    prior: PriorKnowledge, X: pd.DataFrame, scores: Floats, events: Flags, sampling: Sampling
) -> pd.DataFrame:
    """Tabulate whom each rule covers, their observed effect, and whether that contradicts it."""
    rows = []
    for number, rule in enumerate(prior.rules, start=1):
        covered = rule.covers(X)
        observed = observed_effect(scores, covered, events, sampling)
        rows.append(
            {"rule": number, "conditions": conditions(rule), "effect": rule.effect, "source": rule.source}
            | {"patients": covered.sum(), "share": covered.mean()}
            | {"treated": sampling.treatment[covered].sum(), "events": events[covered].sum()}
            | observed.as_row("observed")
            | {"verdict": _verdict(rule.effect, *observed.interval)}
        )
    return pd.DataFrame(rows)


def conditions(rule: Rule) -> str:
    """Spell out whom a rule covers.

    Examples
    --------
    >>> conditions(Rule(effect="harm", where={"age": {"above": 70}, "stage": ["III", "IV"]}))
    'age > 70 and stage = III or IV'
    """
    parts = [_condition(name, condition) for name, condition in rule.where.items()]
    if rule.total is not None:
        items = "; ".join(f"{item.points:g} if {_condition(item.column, item)}" for item in rule.score)
        parts.append(f"{_condition('score', rule.total)}, where the score adds: {items}")
    return " and ".join(parts)


def _condition(name: str, condition: Condition) -> str:
    def text(value: float | str) -> str:
        return value if isinstance(value, str) else f"{value:.10g}"

    bounds = {">": condition.above, "≥": condition.at_least, "<": condition.below, "≤": condition.at_most}
    parts = [f"{sign} {text(bound)}" for sign, bound in bounds.items() if bound is not None]
    parts += [f"= {' or '.join(map(text, condition.equals))}"] if condition.equals else []
    return f"{name} {' and '.join(parts)}"


def _verdict(effect: str, low: float, high: float) -> str:
    if np.isnan(low):
        return "too few to check"
    if low <= 0 <= high:
        return "not contradicted"
    return "supported" if effect == ("benefit" if low > 0 else "harm") else "contradicted"
