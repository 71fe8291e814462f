"""The figures of a run's result, for a paper or a notebook. Each imports matplotlib when it is asked for."""

from __future__ import annotations

from typing import TYPE_CHECKING

from survite_bench.core.errors import InputError, option, unknown
from survite_bench.report.contents import Contents
from survite_bench.report.sections import descriptions, effects, standings
from survite_bench.report.sweeps import POOLED, Sweep

if TYPE_CHECKING:
    from matplotlib.figure import Figure


class Plots:
    """The ``plot_`` methods of `RunResult`."""

    _contents: Contents

    def plot_leaderboard(self) -> Figure:
        """Draw each method's score, with its interval."""
        from survite_bench.report import figures

        legend = self._contents.legend
        return figures.finish(standings.figure(self._contents.ranking, legend).figure(), legend)

    def plot_pairs(self) -> Figure:
        """Draw the ratio or difference for every pair of ranked methods."""
        from survite_bench.report import matrices

        return matrices.pairs(self._contents.ranking, self._contents.legend)

    def plot_heatmap(self) -> Figure:
        """Draw the score for each scenario and method."""
        from survite_bench.report import matrices

        return matrices.heatmap(self._contents.ranking, self._contents.legend)

    def plot_cost(self) -> Figure:
        """Draw the score against the time of a fit."""
        from survite_bench.report import figures

        if not (seconds := standings.seconds(self._contents.ranking)):
            raise InputError("No ranked method of this run has a timing.")
        return figures.cost(self._contents.ranking, self._contents.legend, seconds)

    def plot_effects(self, scenario: str | None = None) -> Figure:
        """Draw predicted against true effects in a scenario, by default the first."""
        from survite_bench.report import figures

        if self._contents.scores.manifest.real_outcomes:
            raise InputError("Real trials have no true effects to plot the predictions against.")
        available = effects.illustrated(self._contents.ranking)
        if not available:
            raise InputError("This run kept no predictions to plot.")
        if scenario is not None and scenario not in available:
            raise unknown("scenario", scenario, available)
        return figures.effects(
            self._contents.legend, scenario or available[0], self._contents.ranking.methods
        )

    def plot_resemblance(self) -> Figure:
        """Draw each real cohort's survival by arm, under that of its simulations."""
        from survite_bench.report import figures

        if not (found := descriptions.imitations(self._contents.scores)):
            raise InputError("No scenario of this run imitates a real cohort.")
        return figures.resemblance(found, self._contents.legend)

    def plot_sweep(self, dial: str | None = None, *, group: str | None = None) -> Figure:
        """Draw curves along a setting, above the paired change from its first level. See `sweep`."""
        from survite_bench.report import sweep_figures

        return sweep_figures.curves(self._sweep(dial, group))

    def plot_coverage(self, dial: str | None = None, *, group: str | None = None) -> Figure:
        """Draw PEHE among covered and uncovered patients, along ``prior_coverage`` or ``prior_error``."""
        from survite_bench.report import sweep_figures

        found = self._sweep(dial, group)
        if not found.split:
            raise InputError(f"The sweep of {found.name} does not split covered from uncovered patients.")
        return sweep_figures.split(found)

    def plot_grid(self, down: str, across: str, *, group: str | None = None) -> Figure:
        """Draw a heat map over two swept dials of a scenario, for each method."""
        from survite_bench.report import matrices

        if down == across:
            raise InputError(f"A grid needs two different dials, but both are {down!r}.")
        first = self._sweep(down, group)
        if first.of_method:
            raise InputError(
                f"A grid is over a scenario's dials, but {down!r} is a parameter of {first.group}."
            )
        return matrices.crossed(first, self._sweep(across, first.group), self._contents.ranking.methods)

    def _sweep(self, name: str | None, group: str | None) -> Sweep:
        found = every = self._contents.sweeps
        if not found:
            raise InputError("This study sweeps no dial.")
        if group is not None and not (found := [each for each in found if each.group == group]):
            raise unknown("swept group", group, [each.group for each in every])
        if name is not None and name not in (known := [each.name for each in found]):
            raise unknown("swept dial", name, known)
        found = [each for each in found if name in (None, each.name)]
        if len(found) > 1 and (found[0].group != POOLED or len({each.name for each in found}) > 1):
            choices = "; ".join(
                f"{option('dial', each.name)} {option('group', each.group)}" for each in found
            )
            raise InputError(f"Several sweeps fit. Name one of: {choices}.")
        return found[0]
