"""The page in Chromium, against the tables in Python."""

import re

import numpy as np
import pandas as pd
import pytest

from survite_bench.report import RunResult


def settled(page):
    page.wait_for_selector("body[aria-busy=false]")
    return page


@pytest.fixture(scope="module")
def window(browser):
    return browser.new_context()


@pytest.fixture
def visit(window):
    """Open a page, and afterwards check that it raised nothing and loaded nothing else."""
    page, noise, requests = window.new_page(), [], []
    for event in ("console", "pageerror", "dialog"):
        page.on(event, lambda found: noise.append(found))
    page.on("request", lambda request: requests.append(request.url))

    def open_page(result):
        page.goto((result.folder / "index.html").as_uri())
        return settled(page)

    yield open_page
    page.close()
    assert noise == []
    assert len({url.split("?")[0] for url in requests if not url.startswith(("data:", "blob:"))}) == 1


@pytest.fixture(scope="module")
def result(toy, tmp_path_factory):
    record = toy.arena(cohorts=10, methods=3)
    lost = "method == 'method2' and replicate == 0 and scenario == 'cohort3[teacher=trees]'"
    toy.lose(record, record.scores.eval(lost))
    record.scores.loc[record.scores["method"] != "method1", "interval_coverage"] = np.nan
    result, folder = RunResult(record), tmp_path_factory.mktemp("page")
    for name in ("results.csv", "manifest.json"):
        (folder / name).touch()
    result.write(folder)
    return result


def rows(table):
    return table.evaluate(
        "table => [...table.tBodies[0].rows].filter(row => row.checkVisibility())"
        ".map(row => [...row.cells].map(cell => cell.textContent))"
    )


def numbers(text):
    found = [float(each.replace(",", "")) for each in re.findall(r"-?\d[\d,]*\.?\d*(?:e[-+]?\d+)?", text)]
    return (found + [np.nan] * 3)[:3]


def leaderboard(page):
    return rows(settled(page).locator("#table-leaderboard table"))


def compared(page, **choices):
    for name, label in choices.items():
        page.select_option(f"#{name}", label)
    settled(page)
    return page.inner_text("#outcome"), rows(page.locator("#comparison table"))


def test_sentences_figures_and_the_view_of_two_methods_follow_the_metric(visit, result):
    page = visit(result)
    page.check("#twins")
    for metric in ("regret", "rank_correlation", "calibration_slope", "relative_pehe"):
        expected = result.select(metric=metric)
        page.select_option("#metric", metric)
        shown, board = leaderboard(page), expected.leaderboard
        assert [row[1] for row in shown] == board["method"].tolist()
        ends = board.iloc[:6, 2:5].to_numpy(float)
        np.testing.assert_allclose([numbers(row[2]) for row in shown[:6]], ends, rtol=5e-3)
        assert page.locator(".findings :is(p, li)").all_inner_texts() == expected.verdict[:4]
        dots = page.locator("#figure-main [data-tags] > :last-child").all_inner_texts()
        np.testing.assert_allclose([numbers(each)[0] for each in dots], ends[:, 0], rtol=5e-3)
        assert page.locator("#figure-effects-1").is_hidden()

        for pair in expected.pairs.iloc[[0, 8]].itertuples():
            outcome, (whole, *_) = compared(page, first=pair.method, second=pair.rival)
            np.testing.assert_allclose(numbers(whole[1]), pair[3:6], rtol=6e-3, atol=2e-5)
            verb = {"better": "beats", "worse": "loses to"}.get(pair.outcome, "cannot be told apart from")
            assert outcome.startswith(
                f"“{pair.method}” {verb} “{pair.rival}” (corrected p = {pair.p_adjusted:.3f})"
            )
    outcome, (_, *lines) = compared(page, first="constant", second="method1")
    cells = result.scores.query("method == 'method1'")
    means = np.exp(np.log(cells["relative_pehe"]).groupby(cells["scenario"].str[:7]).mean())
    assert {line[0]: float(line[4]) for line in lines} == pytest.approx(means.to_dict(), abs=6e-4)
    assert outcome.startswith("“constant” loses to “method1”")
    assert outcome.endswith("Of 10 cohorts, it is behind in 10.")


def test_scenarios_have_paired_intervals_and_equal_scores_are_level(visit, toy, tmp_path):
    record = toy.simulate({"a": 0.8, "copy": 0.8, "b": 0.9}, 3)
    scores = record.scores
    scores.loc[scores["method"] == "copy", "relative_pehe"] = scores.query("method == 'a'")[
        "relative_pehe"
    ].array
    (result := RunResult(record)).write(tmp_path)
    page = visit(result)
    assert compared(page, first="a", second="copy")[0].endswith("Of 3 scenarios, it is level in 3.")
    _, (_, *lines) = compared(page, first="b", second="a")
    found = [[numbers(line[3])[0], numbers(line[4])[0], *numbers(line[1])] for line in lines]
    np.testing.assert_allclose(found, result.compare("b", "a").iloc[:, 1:], rtol=2e-3)


def test_the_view_of_two_methods_says_what_it_cannot_compare(visit, result):
    page = visit(result)
    outcome, lines = compared(page, first="method2", second="method1")
    assert outcome.startswith("“method2” is not tested against “method1”")
    assert [line[0] for line in lines if line[1].startswith("n/a")] == ["All", "cohort3"]
    assert compared(page, second="method2")[0] == "Choose two different methods."
    assert compared(page, second="method1", metric="interval_coverage")[0].endswith("not apply to “method2”.")


def test_the_filter_hides_methods_everywhere_and_the_address_keeps_it(visit, result):
    page = visit(result)
    assert not [row for row in leaderboard(page) if "tuned" in row[1]]
    page.click("#filter summary")
    page.fill("#search", "TUNED")
    page.uncheck("#filter [value=method0_tuned]")
    kept = {"method1_tuned", "method2_tuned", "oracle", "constant", "zero"}
    pairs = result.pairs[result.pairs["method"].isin(kept) & result.pairs["rival"].isin(kept)]
    shown = rows(settled(page).locator("#table-pairs table"))
    assert [row[:2] for row in shown] == pairs.iloc[:, :2].to_numpy().tolist()
    assert page.locator("#table-pairs .downloads").is_hidden()

    page.select_option("#metric", "regret")
    page.reload()
    order = [label for label in result.select(metric="regret").leaderboard["method"] if label in kept]
    assert [row[1] for row in leaderboard(page)] == order
    assert "method0" not in page.inner_text("#verdict-1") + page.inner_text("#outcome")
    files = {}
    for kind in ("CSV", "LaTeX"):
        with page.expect_download() as download:
            page.locator("#table-leaderboard").get_by_text(kind).click()
        files[kind] = download.value.path()
    assert pd.read_csv(files["CSV"]).set_index("method")["regret"].index.tolist() == order
    latex = files["LaTeX"].read_text("utf-8").replace("\\_", "_")
    assert re.findall(r"^\S* & (?:\\textit{)?(\w+)", latex, re.M) == ["Method", *order]
    page.click("#filter summary")
    page.click("#filter [value=all]")
    assert len(leaderboard(page)) == len(result.leaderboard)


def test_the_first_screen_has_the_answer_and_its_figure_and_files_open_beside_it(visit, result):
    page = visit(result)
    assert page.locator(".findings :is(p, li):visible").count() == 4
    assert "1 for the best constant" in page.inner_text("#figure-main")
    assert page.locator("#figure-main [data-tags]:visible").count() == 3
    assert page.locator("#table-leaderboard .scroll").evaluate("box => box.scrollWidth <= box.clientWidth")
    box = page.locator("#figure-main").bounding_box()
    assert box["y"] + box["height"] <= page.viewport_size["height"]
    links = page.evaluate("[...document.links].map(each => [each.getAttribute('href'), each.target])")
    files = {path: target for path, target in links if not path.startswith("#")}
    assert {"results.csv", "manifest.json"} <= set(files)
    assert set(files.values()) == {"_blank"}
    assert all((result.folder / path).is_file() for path in files)
    coverage = pd.read_csv(result.folder / "leaderboard.csv", index_col="method")["interval_coverage"]
    assert f"{coverage['method1']:.0%}" in next(row for row in leaderboard(page) if row[1] == "method1")


def test_on_a_phone_headings_and_names_stay_in_view_and_figures_are_legible(visit, result):
    page = visit(result)
    page.set_viewport_size({"width": 390, "height": 400})
    page.evaluate("document.querySelectorAll('section details').forEach(each => each.open = true)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 390
    scroller = page.locator("#table-profiles .scroll")
    scroller.evaluate("box => box.scrollTo(300, 60)")
    assert scroller.evaluate("box => [box.scrollLeft, box.scrollTop]") == [300, 60]
    box, corner = scroller.bounding_box(), scroller.locator("th").first.bounding_box()
    assert (corner["x"], corner["y"]) == pytest.approx((box["x"], box["y"]), abs=1)
    assert scroller.locator("td:visible").first.bounding_box()["x"] == pytest.approx(box["x"], abs=1)
    # An SVG's natural width is 96 pixels an inch, at which 8.5 pt type is 11.3 pixels.
    scales = page.evaluate("[...document.images].map(each => each.width / each.naturalWidth)")
    assert min(scales) * 11.3 >= 8


def test_print_shows_every_table_within_the_paper(visit, result):
    page = visit(result)
    page.set_viewport_size({"width": 700, "height": 1000})
    page.check("#twins")
    settled(page).emulate_media(media="print")
    page.evaluate("dispatchEvent(new Event('beforeprint'))")
    tables = page.evaluate(
        "[...document.querySelectorAll('figure[id] table')]"
        ".map(each => [each.checkVisibility(), each.getBoundingClientRect().right])"
    )
    assert len(tables) == len(list((result.folder / "tables").glob("*.tex")))
    assert [(visible, right) for visible, right in tables if not visible or right > 701] == []


def test_hostile_names_stay_text_and_tables_sort_by_value(visit, hostile, hostile_names):
    page = visit(hostile)
    assert page.locator("script").count() == 1
    assert page.evaluate("document.images.length && [...document.images].every(each => each.naturalWidth)")
    page.select_option("#metric", "regret")
    assert [row[1] for row in leaderboard(page)][:2] == hostile_names[:2]
    page.select_option("#metric", "relative_pehe")
    assert compared(page)[0].startswith(f"“{hostile_names[0]}” beats “=1+1”")
    assert [row[1] for row in leaderboard(page)][:6] == hostile_names
    ascending = ["oracle", *hostile_names[:2], "constant", "zero", *hostile_names[2:]]
    for expected in (ascending, ascending[::-1]):
        page.locator("#table-leaderboard").get_by_role("button", name="Relative PEHE").click()
        assert [row[1] for row in leaderboard(page)] == [*expected, "<b>lost"]
