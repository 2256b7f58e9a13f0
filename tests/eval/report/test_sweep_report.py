import pytest
from playwright.sync_api import expect

from ray_train.sweep.definition import Definition
from ray_train.sweep.leaderboard import Standing
from ray_train.sweep.leaderboard.report import Leaderboard, render_report
from ray_train.sweep.records import TrialScore

NAME = "<img src=x onerror=alert(1)>"
SPACE = {"dim": [1, 2, 3, 4, 5], "warm_start": [NAME]}
DEFINITION = Definition("counts", "grid", [SPACE], {}, 5, 1, False, ())


def standing(rank, behind):
    """The winner has the worst V-measure, and the least error."""
    value, point = rank / 10, {"dim": rank, "warm_start": NAME}
    scores = [
        TrialScore("test", "clustering", NAME, "V-measure", False, value, [value], 4, 5),
        TrialScore(
            "test", "held-out", "context", "log-count error", False, value, [value], 4, 5, True
        ),
    ]
    rest = {"rungs": [], "settings": {}, "models": [], "training_s": 1, "scoring_s": 1}
    if behind is None:
        return Standing(
            None, "t", "failed", point, *[None] * 3, [], errors=[NAME], command=None, **rest
        )
    gap = 0.5 - behind, behind, 0.02
    return Standing(rank, "t", "finished", point, *gap, scores, errors=[], command=NAME, **rest)


STANDINGS = [standing(*one) for one in enumerate([0, 0.001, 0.015, 0.1, None], 1)]


@pytest.fixture
def folder(tmp_path):
    (tmp_path / "report.html").write_text(render_report(STANDINGS, DEFINITION, None, []), "utf-8")
    return tmp_path


def test_each_columns_best_is_tinted_and_ties_are_stated(folder, open_report):
    page = open_report(folder)
    expect(page.locator("#settings .js-plotly-plot .point")).to_have_count(8)
    expect(page.locator("#leaderboard small.worse")).to_have_text(NAME)
    expect(page.locator("#test td.best b")).to_have_text(["0.100", "0.400"])
    winners = page.locator("#test tbody tr").first.locator("td")
    expect(winners).to_have_class(["", "best"])
    expect(page.locator("#test thead")).to_contain_text("log-count error (lower is better)")
    expect(page.locator("#ties")).to_contain_text("The top 3 trials are tied")
    expect(page.locator("#leaderboard td .worse")).to_have_text("0.1000 ±0.0200")
    assert "The top 3 trials are tied" in repr(Leaderboard(STANDINGS, None))


def test_a_phone_shows_every_column(folder, open_report):
    cells = open_report(folder, 390).locator("tbody td:visible")
    edges = cells.evaluate_all("all => all.map(cell => cell.getBoundingClientRect().right)")
    assert len(edges) > 20 and max(edges) <= 390
