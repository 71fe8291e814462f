"""One cohort's report with every kind of table: its sentences, and the page in Chromium."""

import html
import re
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb
from survite_bench.analysis import findings


@pytest.fixture(scope="module")
def report(simulation, analyze, tmp_path_factory):
    cohort = simulation.simulate(2400, seed=0, strength=1).drop(columns=["a", "b"])
    cohort = cohort.assign(
        died=np.where(cohort.died, 1 + (cohort.index % 7 == 0), 0),
        distant_metastasis=cohort.index % 200 == 0,
        stage=np.take(["I", "II", "III"], cohort.index % 3),
    )
    where = {"marker": {"above": 0.25, "at_most": 100}, "distant_metastasis": 0, "severity": {"below": 9.5}}
    prior = sb.PriorKnowledge(
        [{"effect": "benefit", "source": "Zhou et al. 2018: one tumour", "where": where}]
    )
    folder = tmp_path_factory.mktemp("report")
    settings = {"event_value": 1, "competing": 2, "horizon": 100, "prior": prior, "method": "cox_per_arm"}
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("survite_bench.nuisance.average._ROWS_IN_ALL_REPEATS", 1)
        return analyze(cohort, **settings, compare="cox", folds=3, out=folder), folder


def test_the_page_names_what_it_shows_and_what_it_leaves_out(report):
    analysis, folder = report
    page = html.unescape((folder / "index.html").read_text())
    for words in (
        "Aalen-Johansen curves",
        "Not shown: distant_metastasis.",
        "cox_per_arm: a Cox model for each arm",
    ):
        assert words in page
    assert re.search(r"Rule 1 expects benefit where marker > 0.25 .* whose outcomes support it", page)
    assert re.search(r"cause-specific hazard ratio is [^a-z]+ to [^a-z]+ adjusted and .* unadjusted", page)
    assert (folder / "figures/survival.svg").read_text().count("Share who have had") == 3
    assert (folder / "figures/survival.pdf").read_bytes().startswith(b"%PDF")
    assert pd.read_csv(folder / "tables/events.csv")["effect"][0] == pytest.approx(analysis.average_effect)


def test_the_sentence_on_who_gains_quotes_its_table_and_its_patients(report):
    analysis, folder = report
    sentence, text = findings.who_gains(analysis), (folder / "report.md").read_text()
    upper, lower = re.search(
        r"The effect is (.*?\)) in the half .* and (.*?\)) in the other", sentence
    ).groups()
    assert f"| Upper half | {upper.replace(' days', '')} |" in text
    assert f"| Lower half | {lower} |" in text
    edge, share = re.search(r"more often have marker > (\S+) \((\d+)% against", sentence).groups()
    higher = analysis.effects[analysis.effects["held_out_quarter"].isin([3, 4])]
    assert 100 * (higher["marker"] > float(edge)).mean() == pytest.approx(float(share), abs=0.5)


def test_no_sentence_claims_what_its_table_does_not_show(report):
    analysis, _ = report

    def says(**changes):
        return " ".join(findings.results(replace(analysis, **changes)))

    assert "ranks higher" not in says(halves=analysis.halves.assign(observed=[2.0, 1.0]))
    assert "not shown to tell who gains more than others (p = 0.686)" in says(heterogeneity_p_value=0.686)
    assert "safer guide" not in says(heterogeneity_p_value=0.686)
    assert "Subgroups differ" in says()
    assert "Subgroups differ" not in says(subgroups=analysis.subgroups.assign(adjusted_p_value=0.06))
    assert "comparable" not in says(balance=analysis.balance.assign(differed=False))
    assert "are less accurate" in says(comparison=analysis.comparison.assign(verdict="worse"))
    assert "accurate" not in says(comparison=analysis.comparison.assign(verdict="better"))


RESULTS = {
    "average": ["Effect"],
    "events": ["Adjusted"],
    "arms": ["Control", "Treated"],
    "hazard-ratio": ["Hazard ratio"],
    "baseline": ["Control", "Treated"],
    "subgroups": ["Effect"],
    "groups": ["Observed"],
    "lasso": ["Importance"],
    "balance": ["After weighting"],
    "methods": ["Against the average"],
    "rules": ["Verdict", "Observed"],
}
# Whether both ends of a heading are on the screen with nothing over them.
IN_VIEW = """heading => {
    heading.closest("figure").scrollIntoView();
    const box = heading.getBoundingClientRect();
    const isSeen = x => heading.contains(document.elementFromPoint(x, box.bottom - 3));
    return isSeen(box.left + 3) && isSeen(box.right - 3);
}"""
BROKEN_WORDS = """table => [...table.querySelectorAll("td.text:not(:empty)")].flatMap(cell =>
    [...cell.firstChild.textContent.matchAll(/[A-Za-z]+/g)].filter(word => {
        const range = new Range();
        range.setStart(cell.firstChild, word.index);
        range.setEnd(cell.firstChild, word.index + word[0].length);
        return range.getClientRects().length > 1;
    }).map(String))"""


def test_each_tables_result_is_in_view_on_a_phone_a_tablet_and_a_laptop(report, browser):
    page = browser.new_page()
    page.goto((report[1] / "index.html").as_uri())
    page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
    assert page.locator("table").count() == len(RESULTS)
    for width in (390, 1024, 1280):
        page.set_viewport_size({"width": width, "height": 800})
        assert page.evaluate("document.documentElement.scrollWidth") <= width
        for name, titles in RESULTS.items():
            assert page.locator(f"#table-{name}").evaluate(BROKEN_WORDS) == []
            for title in titles:
                heading = page.locator(f"#table-{name} th", has_text=re.compile(f"^{title}")).first
                assert heading.evaluate(IN_VIEW), (width, name, title)
