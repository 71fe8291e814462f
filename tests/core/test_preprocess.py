import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats
from sklearn.preprocessing import StandardScaler

import survite_bench as sb
from survite_bench.core.encoders import MAX_LEVELS
from survite_bench.core.preprocess import Preprocessor

NUMBERS = np.random.default_rng(0).normal(size=(30, 3))
FRAME = pd.DataFrame(NUMBERS, columns=list("abc"))
SITES = ["north"] * 15 + ["south"] * 10 + ["east"] * 5


def test_numbers_are_standardised_by_the_training_rows_alone():
    expected = StandardScaler().fit(NUMBERS[:20]).transform(NUMBERS[20:])
    np.testing.assert_allclose(Preprocessor().fit(NUMBERS[:20]).transform(NUMBERS[20:]), expected)


def test_ranks_are_normal_scores_with_ties_and_new_values_stay_within_them():
    tied = np.exp(NUMBERS.round(1))
    expected = stats.zscore(stats.norm.ppf((stats.rankdata(tied, axis=0) - 0.5) / len(tied)))
    ranks = Preprocessor(ranks=True).fit(tied)
    np.testing.assert_allclose(ranks.transform(tied), expected)
    np.testing.assert_allclose(ranks.transform([1.5 * tied.max(axis=0)])[0], expected.max(axis=0))


@given(st.floats(1e-4, 1e6), st.floats(-1e3, 1e3))
def test_a_covariates_unit_and_origin_do_not_matter(scale, shift):
    moved = NUMBERS * scale + shift
    expected = Preprocessor().fit(NUMBERS).transform(NUMBERS)
    np.testing.assert_allclose(Preprocessor().fit(moved).transform(moved), expected, atol=1e-6)


@given(st.lists(st.integers(0, 29), min_size=1, max_size=5), st.permutations(["a", "b", "c", "site"]))
def test_a_row_is_encoded_alike_whatever_its_company_and_the_order_of_columns(rows, columns):
    frame = FRAME.assign(site=SITES).mask(np.arange(120).reshape(30, 4) % 7 == 0)
    learned = Preprocessor().fit(frame)
    np.testing.assert_array_equal(learned.transform(frame.loc[rows, columns]), learned.transform(frame)[rows])


def test_constant_empty_and_duplicated_columns_are_dropped_with_a_note():
    learned = Preprocessor().fit(FRAME.assign(one=1, empty=np.nan, twin=FRAME.a, inches=3 - 2.54 * FRAME.b))
    assert learned.names == ["a", "b", "c"]
    assert [note.split()[0] for note in learned.notes] == ["'one'", "'empty'", "'twin'", "'inches'"]
    assert "duplicates 'b'" in learned.notes[-1]


def test_more_columns_than_rows_are_all_kept():
    wide = np.random.default_rng(1).normal(size=(6, 40))
    np.testing.assert_allclose(Preprocessor().fit(wide).transform(wide), StandardScaler().fit_transform(wide))


def test_text_gets_a_column_for_each_level_but_the_commonest():
    learned = Preprocessor().fit(frame := pd.DataFrame({"site": SITES}))
    assert (learned.names, learned.sources) == (["site=south", "site=east"], ["site", "site"])
    np.testing.assert_array_equal(learned.transform(frame) > 0, pd.get_dummies(SITES)[["south", "east"]])


def test_a_level_first_seen_at_prediction_is_named_and_counts_as_the_commonest():
    with pytest.warns(UserWarning, match="'west'"):
        new = (
            Preprocessor()
            .fit(pd.DataFrame({"site": SITES}))
            .transform(pd.DataFrame({"site": ["west", "north"]}))
        )
    np.testing.assert_array_equal(new[0], new[1])


def test_categories_are_levels_even_if_numbered_and_however_the_number_is_stored():
    learned = Preprocessor().fit(pd.DataFrame({"centre": pd.Categorical([1, 1, 1, 2, 2, 7])}))
    assert learned.names == ["centre=2", "centre=7"]
    assert (learned.transform(pd.DataFrame({"centre": [7.0]})) > 0).tolist() == [[False, True]]


def test_a_column_of_very_many_levels_is_capped_with_a_note():
    learned = Preprocessor().fit(pd.DataFrame({"town": [f"town {row % 300}" for row in range(900)]}))
    assert len(learned.names) == MAX_LEVELS
    assert "300 levels" in learned.notes[0]


@pytest.mark.parametrize("identifier", [[f"P{row}" for row in range(30)], np.arange(30)[::-1] + 101])
def test_an_identifier_is_left_out_with_a_note_and_not_needed_later(identifier):
    learned = Preprocessor().fit(FRAME.assign(id=identifier))
    assert learned.notes == ["'id' was left out: it identifies rows."]
    assert learned.transform(FRAME).shape == (30, 3)


def test_dates_count_as_days():
    days = np.array([0, 3, 10, 400])
    dates = pd.DataFrame({"entry": pd.Timestamp("2020-01-01") + pd.to_timedelta(days, "D")})
    np.testing.assert_allclose(
        Preprocessor().fit(dates).transform(dates)[:, 0], (days - days.mean()) / days.std()
    )


@pytest.mark.parametrize(("value", "message"), [("<5", "mostly numbers.*'<5'"), (np.inf, "infinite")])
def test_a_measurement_with_a_stray_value_is_refused(value, message):
    with pytest.raises(sb.InputError, match=f"'afp'.*{message}"):
        Preprocessor().fit(pd.DataFrame({"afp": [value, *FRAME.a]}))


@pytest.mark.parametrize(
    ("new", "message"),
    [
        (FRAME.drop(columns="b"), "absent.*'b'"),
        (NUMBERS[:, :2], "2 columns, but training had 3"),
        (FRAME.assign(c="high"), "'c' held numbers in training"),
    ],
)
def test_new_rows_that_do_not_match_training_are_refused(new, message):
    with pytest.raises(sb.InputError, match=message):
        Preprocessor().fit(FRAME).transform(new)
