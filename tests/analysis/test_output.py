import base64
import html
import re

import numpy as np
import pandas as pd
import pytest

import survite_bench as sb


def test_users_text_stays_text_and_the_page_holds_no_patients_row(cohort, analyze, command, tmp_path):
    table = cohort.assign(
        treated=np.where(cohort.treated, "=1+1", "$a_b%"), name=[f"Patient Q{row}Z" for row in cohort.index]
    ).rename(columns={"severity": "<script>alert(1)</script>", "age": "=1+1", "marker": "a_b%"})
    table.to_parquet(path := tmp_path / "cohort.parquet")
    (rules := tmp_path / "rules.toml").write_text(
        '[[rule]]\neffect = "no_effect"\nsource = "<script>"\nwhere = { "A_B%" = { above = 0 } }'
    )

    code, printed = command(path, control="$a_b%", prior=rules, predict=path)

    assert code == 0
    out = tmp_path / "out"
    page = (out / "index.html").read_text()
    pictures = b"".join(map(base64.b64decode, re.findall('base64,([^"]+)', page))).decode()
    assert page.count("<script>") == 1
    assert "&lt;script&gt;alert(1)" in page
    assert "&lt;script&gt;alert(1)" in pictures
    assert "$a_b%" in pictures
    assert "<script>" not in (out / "report.md").read_text().replace("\\<", "")
    assert r"a\_b\%" in (out / "tables/balance.tex").read_text()
    assert "No horizon was given" in printed
    assert "Patient Q" not in page + pictures + (out / "summary.json").read_text()
    for name in ("effects.csv", "predictions.csv"):
        written = pd.read_csv(out / name)
        assert "'=1+1" in written
        assert set(written["treated"]) == {"'=1+1", "$a_b%"}
        assert written["name"].tolist() == table["name"].tolist()
        assert (written["effect"] == 0).tolist() == (cohort.marker > 0).tolist()

    # A second analysis replaces the first, leaves nothing of it, and spares the user's own files.
    (out / "mine.txt").write_text("mine")
    analyze(cohort[["days", "died", "treated"]]).write(out)
    assert not (out / "predictions.csv").exists()
    assert not (out / "tables/rules.csv").exists()
    assert (out / "mine.txt").read_text() == "mine"
    with pytest.raises(sb.InputError, match=r"would replace the input file effects\.csv"):
        analyze(out / "effects.csv", out=out)


def test_the_report_says_things_in_order_and_its_tables_explain_themselves(cohort, analyze, tmp_path):
    prior = sb.PriorKnowledge(
        [{"effect": "benefit", "source": "Old trial", "where": {"age": {"below": 0.5}}}]
    )
    table = cohort.assign(response=cohort.index % 2, other=cohort.index % 3)
    analysis = analyze(table, covariates="age,severity,response", horizon=90, prior=prior, out=tmp_path)
    page = html.unescape((tmp_path / "index.html").read_text())
    order = ["days alive, on average", "'response' is adjusted for because", "Adjusted for severity, age and"]
    order += [
        "Columns left out: marker and other",
        f"The treated arm is the value 1 of treated ({cohort.treated.sum()} patients), and the control arm 0",
        f"The event is the value 1 of died, and is taken to be bad: {cohort.died.sum()} of 160",
    ]
    for text in (page, str(analysis)):
        assert (found := [text.index(words) for words in order]) == sorted(found)
    assert 'href="effects.csv"' in page
    assert all(f"<li>{name}: " in page for name in analysis.effects.columns.difference(table.columns))
    assert "age < 0.5" in page
    for name in ("average", "groups", "subgroups", "methods", "rules", "arms"):
        written = pd.read_csv(tmp_path / f"tables/{name}.csv")
        assert written[["unit", "horizon", "interval"]].iloc[0].tolist() == [
            "days",
            "90 days",
            "95% confidence",
        ]
        assert re.search(r"(?s)90 days.*Brackets are 95", (tmp_path / f"tables/{name}.tex").read_text())
    assert "Number at risk" in (tmp_path / "figures/survival.svg").read_text()


@pytest.mark.parametrize(
    ("column", "codes", "state"),
    [
        ("death", (0, 1), "alive"),
        ("OS_STATUS", ("0:LIVING", "1:DECEASED"), "alive"),
        ("death_or_relapse", (0, 1), "free of the event"),
        ("death", (0, 2), "free of the event"),
    ],
)
def test_the_gain_is_in_days_alive_only_if_the_event_is_plainly_death(cohort, analyze, column, codes, state):
    table = cohort[["days", "treated"]].assign(**{column: np.take(codes, cohort.died)})
    assert f"days {state}, on average" in str(analyze(table, event=column, event_value=codes[1]))


@pytest.mark.parametrize(
    ("name", "out", "message"),
    [
        ("effects.csv", ".", "would replace the input file"),
        ("cohort.csv", "cohort.csv", "is a file"),
        ("cohort.csv", "site", "would overwrite 'index.html'"),
    ],
)
def test_nothing_but_an_earlier_analysis_is_overwritten(cohort, command, tmp_path, name, out, message):
    cohort.to_csv(tmp_path / name, index=False)
    (tmp_path / "site").mkdir()
    (tmp_path / "site/index.html").write_text("mine")
    before = {path: path.read_bytes() for path in tmp_path.rglob("*.*")}
    code, printed = command(tmp_path / name, out=tmp_path / out)
    assert code == 2
    assert message in printed
    assert "Fitting" not in printed
    assert {path: path.read_bytes() for path in tmp_path.rglob("*.*")} == before


def test_the_callers_table_is_unchanged_and_its_index_is_kept(cohort, analyze):
    table = cohort.set_axis([f"bed {row // 2}" for row in cohort.index])
    before = table.copy()
    effects = analyze(table).effects
    pd.testing.assert_frame_equal(table, before)
    pd.testing.assert_frame_equal(effects[list(table)], table)
