"""The experiments' tables against the reference programs, and docs/papers.md against the tables."""

import re
import runpy

import numpy as np
import pandas as pd
import plain_numpy
import pytest
from reference import adaptive, batch_bayes, bernoulli_minimax, gaussian_minimax, threshold
from reference.figures import NUMBER, rounds_to
from reference.stored import FIVE_KNOWLEDGE, FIVE_MEANS
from scipy import special
from support import ROOT, agrees

import jaxbandit as jb

SCRIPTS = sorted(
    path for path in ROOT.glob("experiments/*.py") if path.stem not in ("run_all", "common")
)
PAPERS = (ROOT / "docs/papers.md").read_text()
ETA = FIVE_KNOWLEDGE["eta"]


def assert_simulated(regret, error, policy, means, horizon, sd=None):
    expected, own_error = plain_numpy.regret(policy, means, sd, horizon, 1, replications=1000)
    assert agrees(regret, expected, error, own_error), policy


def check_bernoulli_minimax(table):
    expected = [bernoulli_minimax.solve(horizon) for horizon in (1, 2)]
    assert np.allclose(table[["lower", "upper"]], expected, 0, 1e-3)
    assert np.allclose(table.scaled_upper, table.upper / np.sqrt(table.horizon / 4), 1e-4, 0)


def assert_simulated_in(world, row, policy, horizon):
    expected, error = plain_numpy.regret_in(world, policy, horizon, replications=1000)
    assert agrees(row.regret, expected, row.regret_se, error), policy


def check_delay(table):
    for row in table.itertuples():
        world = plain_numpy.Arms("bernoulli", [FIVE_MEANS], delay=row.delay)
        assert_simulated_in(world, row, jb.KLUCB(), 40)


def check_drift(table):
    close = 0.5 + np.array([0.875, -0.875]) / 60**0.5
    cases = {"Threshold": (jb.Threshold(), close), "NoMR": (jb.NoMR(ETA), FIVE_MEANS)}
    for row in table.itertuples():
        policy, means = cases[row.policy]
        world = plain_numpy.Arms(
            "bernoulli", means + np.linspace(-0.5, 0.5, 60)[:, None] * row.slide
        )
        assert_simulated_in(world, row, policy, 60)


def check_testbed(table):
    world = plain_numpy.Arms("gaussian", lambda rng, count: rng.normal(size=(count, 1, 10)), sd=1)
    for row, epsilon in zip(table.itertuples(), (0.1, 0.01), strict=True):
        assert_simulated_in(world, row, jb.EpsilonGreedy(epsilon), 40)


def check_descent(table):
    """With one look and one batch, this is a two-stage trial whose size is being tuned."""
    (row,) = table.itertuples()
    gaps, each = np.geomspace(1, 30000**0.5, 400), np.linspace(0.001, 0.1, 400)[:, None]
    best = (gaps * (each + (1 - 2 * each) * special.ndtr(-gaps * np.sqrt(each / 2)))).max(1).min()
    design = adaptive.Design(row.alpha, row.split, 264, 1, 1)
    reached, _ = adaptive.worst_case(design, 30000**0.5, 30000)
    assert row.scaled_regret == pytest.approx(reached, 0.005)
    assert row.scaled_regret == pytest.approx(best, 0.01)


def check_league(table):
    assert table.scaled_regret.is_monotonic_increasing
    rows = {row.policy.partition("(")[0]: row for row in table.itertuples()}
    vogel, thompson, unit = rows["Threshold"], rows["Thompson"], 5**0.5
    worst, _ = threshold.bernoulli_worst_case(0.584, 20)
    assert agrees(vogel.scaled_regret, worst / unit, vogel.se, 1e-5)
    means = [thompson.best_mean, thompson.other_mean]
    assert_simulated(thompson.scaled_regret * unit, thompson.se * unit, jb.Thompson(), means, 20)


def check_minimax_limit(table):
    assert table.batches.tolist() == [10, np.inf]
    assert np.allclose(table.scaled_regret, gaussian_minimax.solve(10, 5)[0], 0, 3e-4)


def check_nomr_c(table):
    for row in table.iloc[[0, -1]].itertuples():
        assert_simulated(row.regret, row.regret_se, jb.NoMR(ETA, row.c), FIVE_MEANS, 50)


def check_nomr_eta(table):
    assert table.eta.unique().tolist() == [0.55, ETA, max(FIVE_MEANS), 0.8]
    for eta, curve in table.groupby("eta"):
        assert curve.regret_curve.is_monotonic_increasing
        row = curve.set_index("time").loc[32]
        assert_simulated(row.regret_curve, row.regret_curve_se, jb.NoMR(eta), FIVE_MEANS, 32)


def check_nomr_gap(table):
    rows = table.set_index(["family", "gap"])
    for family, sd in ("Gaussian", 1), ("Bernoulli", None):
        row = rows.loc[family, 0.5]
        assert_simulated(row.regret, row.regret_se, jb.NoMR(0.5), [0.75, 0.25], 50, sd)


def check_nomr_over_time(table):
    for row, c in zip(table.itertuples(), (None, 0.001), strict=True):
        assert_simulated(row.regret, row.regret_se, jb.NoMR(ETA, c), FIVE_MEANS, 50)


def check_paradox(table):
    """At N = 20, a split of 0.25 rounds to 4 items."""
    gap = 0.5 * 20**0.5
    expected = [
        threshold.gaussian(0.584, gap, 20),
        batch_bayes.regret(batch_bayes.bayes([-3.3, 3.3], [0.5, 0.5], 5)[1], gap),
        adaptive.regret(adaptive.Design(0.9, 4 / 20, 2, 2, 4), gap, 20),
    ]
    assert np.allclose(table.set_index("horizon").loc[20] / 20**0.5, expected, 0, 3e-4)


def check_risk_surface(table):
    (row,) = table.itertuples()
    worst, _ = threshold.bernoulli_worst_case(0.584, 20)
    at_its_means = threshold.bernoulli(0.584, [row.mean_1, row.mean_2], 20)
    assert np.allclose([row.scaled_regret * 5**0.5, at_its_means], worst, 1e-4, 0)


def check_thirty_batches(table):
    """At g = 100 nothing is lost but the opening: one batch of five, or one item of twenty."""
    worst = table.pivot(index="g_up_to", columns="policy", values="scaled_regret")
    assert np.allclose(worst.loc[100], [100 / 5, 100 / 20], 1e-4, 0)
    close = [threshold.gaussian(0.584, g, 20) for g in np.geomspace(0.3, 100, 120) if g <= 10]
    assert worst.loc[10, "Threshold, one at a time"] == pytest.approx(max(close), 1e-4)


def check_vogel_constant(table):
    row = table.set_index("horizon").loc[20]
    worst = {alpha: threshold.gaussian_worst_case(alpha, 16, 20) for alpha in (0.5, 0.584)}
    assert row.best_alpha == min(worst, key=worst.get)
    expected = [worst[0.584], worst[row.best_alpha]]
    assert np.allclose(row[["at_0.584", "at_best_alpha"]], expected, 1e-4, 0)
    assert threshold.gaussian(0.584, row.at_g, 20) == pytest.approx(worst[0.584], 1e-4)


@pytest.mark.parametrize("script", SCRIPTS, ids=lambda path: path.stem)
def test_quick_mode_writes_a_figure_and_a_true_table(script, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(script.parent)
    monkeypatch.setattr("sys.argv", [str(script), "--quick", "--out", str(tmp_path)])
    runpy.run_path(str(script), run_name="__main__")
    assert (tmp_path / f"{script.stem}.png").stat().st_size > 10_000
    table = pd.read_csv(tmp_path / f"{script.stem}.csv")
    assert table.notna().all(axis=None)
    globals()[f"check_{script.stem}"](table)


def recorded(name, *index):
    table = pd.read_csv(ROOT / f"experiments/results/{name}.csv")
    return table.set_index(list(index)) if index else table


def recorded_figures():
    """For each passage of the page, by the experiment that it links to first, its figures in order.

    The bare numbers are settings that the page names.
    """
    vogel = recorded("vogel_constant", "horizon").loc[5000]
    limit = recorded("minimax_limit", "batches").scaled_regret[np.inf]
    game = recorded("bernoulli_minimax", "horizon").loc[100]
    thirty = recorded("thirty_batches", "policy", "g_up_to").scaled_regret["Minimax in 30 batches"]
    horizons = [30_000, 300_000, 3_000_000]
    paradox = recorded("paradox", "horizon").loc[horizons]
    late = recorded("nomr_over_time", "policy").regret
    informed = late[["RS", "GCL*", "BPR", "BL", "APT"]]
    by_c = recorded("nomr_c", "c").regret
    close = recorded("nomr_gap", "family", "gap").loc["Gaussian", 0.05]
    at_best = recorded("nomr_eta", "eta", "time").regret_curve[max(FIVE_MEANS)]
    league = recorded("league", "policy").scaled_regret
    testbed = recorded("testbed", "policy").regret
    delay = recorded("delay", "policy", "delay").regret
    drift = recorded("drift", "policy", "slide").regret
    surface = recorded("risk_surface").scaled_regret[0]
    return {
        "risk_surface": [surface, 1000, vogel["at_0.584"], 5000, vogel.at_g],
        "minimax_limit": [limit],
        "bernoulli_minimax": [
            *[100 * (game.upper / game.lower - 1), 100],
            *[game.lower, game.upper, game.scaled_upper],
        ],
        "thirty_batches": [thirty[10], limit, 100, thirty[100]],
        "paradox": [
            *[0.5, *paradox.Adaptive, *horizons, *paradox.Threshold],
            *[30, *paradox["BatchBayes, 30 batches"]],
        ],
        "nomr_over_time": [late.NoMR, late.NoMR, late.VZ, informed.min(), informed.max()],
        "nomr_c": [0.001, by_c[0.001], by_c[10], 500],
        "nomr_gap": [0.05, 3000, close.printed_upper, close.regret, 1, 4],
        "nomr_eta": [at_best[5000], 5000, at_best[50_000], 50_000],
        "league": [1000, league["Thompson()"], league["UCB(c=2)"]],
        "testbed": [
            *testbed[["Thompson, true prior", "BayesUCB", "UCB", "Greedy"]],
            0.1,
            testbed["Epsilon 0.1"],
        ],
        "delay": [
            *[1, 100, *delay.Thompson[[1, 100]], *delay.KLUCB[[1, 100]]],
            *[500, delay.Thompson[500], delay.KLUCB[500]],
        ],
        "drift": [
            *[drift.Threshold.max(), *drift.Adaptive[[0, -0.4]], 0.4],
            *[*drift.NoMR[[0, 0.2]], 0.2, drift.Thompson[0.2]],
        ],
    }


def misquoted_experiments(page):
    """Passages are the tables' "Measured" cells, and paragraphs that link to a CSV file."""
    link, quoted, name = r"results/(\w+)\.", {}, None
    for measured, experiment in re.findall(r"^\|[^|]*\|([^|]*)\|([^|]*)\|$", page, re.MULTILINE):
        # A row with no link of its own goes with the one above.
        name = next(iter(re.findall(link, experiment)), name)
        if figures := NUMBER.findall(measured):
            quoted.setdefault(name, []).extend(figures)
    for paragraph in page.split("\n\n"):
        if found := re.search(link + "csv", paragraph):
            quoted[found[1]] = NUMBER.findall(paragraph)
    expected = recorded_figures()
    assert quoted.keys() == expected.keys()
    return [
        name
        for name, values in expected.items()
        if len(values) != len(quoted[name]) or not all(map(rounds_to, values, quoted[name]))
    ]


def test_the_papers_page_quotes_the_recorded_tables():
    assert misquoted_experiments(PAPERS) == []
    leaders = recorded("league").sort_values("scaled_regret").policy[:2]
    assert [policy.partition("(")[0] for policy in leaders] == ["BatchBayes", "Adaptive"]


def test_a_figure_that_is_off_in_its_last_digit_is_found():
    upper = recorded("bernoulli_minimax", "horizon").upper[100]
    wrong = PAPERS.replace(f"{upper:.3f}", f"{upper + 0.001:.3f}")
    assert misquoted_experiments(wrong) == ["bernoulli_minimax"]
