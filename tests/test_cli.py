"""The commands, saved policies and plots."""

import io
import json
import subprocess
import sys
import time

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from reference import gaussian_minimax, threshold
from scipy import stats
from support import compilations

import jaxbandit as jb
from jaxbandit.cli.app import main
from jaxbandit.cli.output import figure
from jaxbandit.cli.setting import Setting
from jaxbandit.utils.progress import progress_bar

MINE = """
import jaxbandit as jb

class Mine(jb.Policy):
    bonus: float = jb.param(9.0, above=0)

    def choose(self, seen, prepared, noise):
        return jb.Choice(seen.means + self.bonus / seen.n)
"""


def test_the_default_surface(cli, tmp_path):
    printed = cli("surface", "--json")
    assert printed["scaled_regret"] == pytest.approx(
        threshold.bernoulli_worst_case(0.584, 1000)[0] / 250**0.5, abs=1e-4
    )
    assert printed["regret_se"] == 0
    saved, table = xr.load_dataset("surface/surface.nc"), pd.read_csv("surface/surface.csv")
    assert saved.regret.sel(mean_1=0.53, mean_2=0.47, method="nearest") == pytest.approx(
        threshold.bernoulli(0.584, (0.53, 0.47), 1000), 1e-5
    )
    assert np.allclose(table.regret, saved.regret.values.ravel())
    losing = np.where(table.mean_1 < table.mean_2, table.pulls_1, table.pulls_2)
    assert np.allclose(table.regret, abs(table.mean_1 - table.mean_2) * losing)
    assert (tmp_path / "surface/surface.png").read_bytes().startswith(b"\x89PNG")
    assert "0.612 to 0.752" in cli("surface", "--points", 5)
    assert len(pd.read_csv("surface/surface.csv")) == 201**2, "the first run was overwritten"


def test_a_simulated_surface_with_knowledge_and_a_gap_limit(cli):
    policy = "--policy", "nomr(eta=within_gap(0.5))"
    printed = cli(
        "surface", *policy, "--arms", 3, "--max-gap", 0.5, "--horizon", 20, "--points", 5, "--json"
    )
    assert (printed["method"], len(printed["means"])) == ("simulate", 3)
    assert pd.read_csv("surface/surface.csv").regret.isna().sum() == 6


def test_a_long_run_gets_a_coarser_surface():
    settings = {"horizon": 10_000, "replications": 1}
    result = jb.risk_surface(jb.UCB(), jb.Bernoulli.within(arms=3), **settings)
    assert result.sizes == {"mean_1": 41, "mean_2": 41, "arm": 3}
    assert result.means.sel(mean_1=1, mean_2=0.5).values.tolist() == [1, 0.5, 0.5]


def test_minimax_saves_a_strategy_that_surface_draws(cli):
    setting = "--family", "gaussian", "--max-gap", 0.8, "--horizon", 100, "--batch-size", 10
    solved = cli("minimax", *setting, "--out", "best", "--json")
    assert solved["scaled_upper"] == pytest.approx(gaussian_minimax.solve(10, 8)[1], abs=3e-4)
    assert cli("surface", "--policy", "best", "--json")["regret"] == pytest.approx(solved["upper"])
    assert "for horizon 100" in cli("surface", "--policy", "best", "--horizon", 50, status=2)


def test_a_users_policy_is_tuned_saved_and_compared(cli, tmp_path):
    (tmp_path / "mine.py").write_text(MINE)
    setting = "--means", "0.7,0.3", "--horizon", 12
    assert "not a saved policy" in cli(
        "tune", "--policy", "mine.py:Mine", "--out", "mine.py", status=2
    )
    tuned = cli("tune", "--policy", "mine.py:Mine", *setting, "--out", "tuned.npz", "--json")
    assert "YOUR_FILE.py:tuned.npz" in cli("surface", "--policy", "tuned.npz", status=2)
    specs = "--policy", "mine.py:Mine(bonus=9)", "--policy", "mine.py:tuned.npz"
    best, other = cli("compare", *specs, *setting, "--json")["results"]
    assert best["policy"] == "mine.py:tuned.npz"
    assert best["regret"] == pytest.approx(tuned["regret"])
    assert other["difference"] > 4 * other["difference_se"]


def test_policies_are_compared_in_the_worst_case(cli):
    options = "--policy", "UCB(c=0)", "--policy", "Threshold", "--horizon", 30, "--high", 0.5
    best, other = cli("compare", *options, "--json")["results"]
    expected = jb.worst_case(jb.Threshold(), jb.Bernoulli.within(high=0.5), horizon=30)
    assert (best["policy"], best["regret"]) == ("Threshold", pytest.approx(expected.regret))
    assert other["regret"] > best["regret"]
    table = pd.read_csv("compare/compare.csv")
    assert np.allclose(abs(table.mean_1 - table.mean_2), table.gap)
    assert f"{expected.regret:.3f}" in cli("compare", *options)


def test_progress_shows_in_a_terminal_without_updates(monkeypatch):
    class Terminal(io.StringIO):
        def isatty(self):
            return True

    monkeypatch.setattr(sys, "stderr", Terminal())
    deadline = time.monotonic() + 60
    with progress_bar("solving"):
        while "solving:   0%" not in sys.stderr.getvalue():
            assert time.monotonic() < deadline
            time.sleep(0.1)


def test_names_stay_text_in_the_table(cli):
    jb.save_policy(jb.UCB(), "=1+$x$")
    assert "UCB(c=[1,3]) c=3" in cli(
        "compare", "--means", "0.5,0.4", "--policy", "=1+$x$", "--policy", "UCB(c=[1,3])"
    )
    assert set(pd.read_csv("compare/compare.csv").policy) == {"'=1+$x$", "UCB(c=[1,3])"}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ("surface --horizon 0", "horizon must be a whole number from 1 to 2,147,483,647, got 0"),
        ("surface --horizon 2.5", "got 2.5"),
        ("surface --horizon many", "--horizon"),
        ("surface --policy Nope", "nor one of APT"),
        ("surface --policy NoMR", "eta"),
        ("surface --policy UCB(c=-1)", "c must"),
        ("surface --policy UCB(c=x)", "x is not a number"),
        ("surface --policy none.py:Mine", "No such file"),
        ("surface --sd 2", "--family gaussian"),
        ("surface --replications 0", "replications"),
        ("surface --processes 2", "go together"),
        ("compare --means 0.5,1.2", "got 1.2"),
        ("compare --means 0.5;0.4", "separated by commas"),
        ("compare --means 0.5,0.4 --max-gap 0.1", "--max-gap describes a worst case"),
        ("compare --checkpoint run", "need --means"),
        (
            "compare --batch-size 1,500",
            "number 1500, or a list of 1 and 500; write 1500 or '1, 500'",
        ),
        ("surface --horizon 1e7 --batch-size 1,000,000", "could be the number 1000000"),
        ("tune --family gaussian --sd 1,500", "number 1500, or a list of 1 and 500"),
        ("compare --policy BatchBayes", "fewer batches"),
        ("minimax --family gaussian --horizon 1000", "fewer batches"),
        ("compare --means 0.5,0.4 --method exact --policy Thompson", "use simulate"),
        ("surface --policy UCB --policy MOSS", "compare` takes several"),
        ("plan --items 100,000 --stages 5 --max-gap 1%", "write 3% as 0.03"),
        ("plan --items 2,000,000,000 --stages 5 --max-gap 0.1", "got 2000000000"),
        ("plan --items 10,5 --stages 5 --max-gap 0.1", "'10,5' is not a number"),
    ],
)
def test_mistakes_get_one_line_and_status_2(cli, tmp_path, arguments, message):
    assert message in cli(*arguments.split(), status=2)
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize(
    "arguments",
    ["surface", "compare", "minimax", "tune", "plan --items 1000 --stages 3 --max-gap 0.1"],
)
@pytest.mark.parametrize("out", ["file/out", "folder", "new/" + "x" * 300])
def test_an_unwritable_out_is_found_first(cli, tmp_path, arguments, out):
    (tmp_path / "file").touch()
    for name in "surface.csv", "compare.nc":
        (tmp_path / "folder" / name).mkdir(parents=True)
    with compilations() as compiled:
        assert out in cli(*arguments.split(), "--out", out, status=2)
    assert compiled == []
    assert {path.name for path in tmp_path.iterdir()} == {"file", "folder"}


def test_compare_is_exact_where_it_can_be_and_says_what_it_read(cli):
    policies = "--policy", "ExploreThenCommit(0.0002)", "--policy", "UCB"
    job = "compare", *policies, "--means", "0.9,0.1", "--horizon", 100_000, "--replications", 16
    lead = np.convolve(stats.binom.pmf(range(11), 10, 0.9), stats.binom.pmf(range(11), 10, 0.9))
    expected = 0.8 * (10 + 99_980 * (lead[:10].sum() + lead[10] / 2))
    printed = cli(*job).splitlines()
    assert printed[0] == "2 Bernoulli arms; means 0.9, 0.1; 100,000 items one at a time"
    assert printed[2].split()[1:] == [f"{expected:.3f}", "100.0%"] == ["8.314", "100.0%"]
    assert printed[3].count("+-") == 3
    exact, simulated = cli(*job, "--json")["results"]
    assert exact["regret"] == pytest.approx(expected, 1e-6)
    assert simulated["difference"] == pytest.approx(simulated["regret"] - expected)
    assert simulated["difference_se"] == simulated["regret_se"]


def test_lists_with_one_reading(cli):
    job = "compare", "--policy", "Thompson", "--means", "1,0", "--family", "gaussian"
    printed = cli(*job, "--sd", "1, 500", "--batch-size", "100,100,800")
    assert "sd 1, 500; means 1, 0; 1,000 items in 3 batches of 100, 100, 800" in printed
    assert Setting(batch_size="1,500", horizon=501).schedule["batch_size"] == [1, 500]
    assert Setting().over({"family": "gaussian", "sd": "1,500"}).parameter_set().sd[1] == 500


def test_a_mistake_in_a_users_file_gets_one_line_or_a_traceback(cli, tmp_path):
    (tmp_path / "mine.py").write_text(MINE.replace("seen.n", "seen.m"))
    message = cli("surface", "--policy", "mine.py:Mine", status=2)
    assert "AttributeError at mine.py line 8" in message
    assert "--debug" in message
    with pytest.raises(AttributeError):
        cli("surface", "--policy", "mine.py:Mine", "--debug")


def test_bounds_that_do_not_meet_are_said(tmp_path, capsys):
    with pytest.raises(SystemExit) as stopped:
        main(["minimax", "--horizon", "3", "--tolerance", "1e-9", "--json"])
    printed = capsys.readouterr()
    assert (stopped.value.code, json.loads(printed.out)["converged"]) == (0, False)
    assert printed.err.startswith("jaxbandit: warning: minimax stopped")


def test_figures_show_their_errors():
    assert figure(123.84, 0.0213) == "123.84 +- 0.02"
    assert figure(12345.6, 170) == "12,346 +- 170"
    assert figure(0.75145) == "0.7514"
    assert figure(8, 1e-9) == "8.000000 +- 0.000001"


def test_help_imports_no_numerical_library():
    program = "import sys, jaxbandit.cli.app; assert not {'jax', 'numpy'} & set(sys.modules)"
    subprocess.run([sys.executable, "-c", program], check=True)


def test_plots_draw_the_numbers_that_they_are_given():
    result = jb.simulate(
        {"_a": jb.UCB(), "b": jb.UCB(1)}, jb.Bernoulli([0.5, 0.4]), horizon=50, times=5
    )
    axes = jb.plot.curves(result)
    assert np.array_equal(axes.lines[1].get_ydata(), result.regret_curve[1])
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["_a", "b"]
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == pytest.approx(float(result.regret[0] + 2 * result.regret_se[0]))
    jb.plot.curves(result.sel(policy="b").assign_coords(policy="again"), ax=axes)
    assert [text.get_text() for text in axes.get_legend().get_texts()] == ["_a", "b", "again"]
    risk = jb.risk_curve(jb.Threshold(), jb.Bernoulli.within(), horizon=30)
    dot = jb.plot.curves(risk).collections[-1].get_offsets()
    assert np.allclose(dot, [np.ptp(risk.worst_means.values), risk.worst_regret])
    with pytest.raises(ValueError, match="two numeric dimensions"):
        jb.plot.surface(result)
    # UCB's bonuses differ by sqrt(2 ln t) (1 / sqrt(n2) - 1 / sqrt(n1)).
    needed = jb.plot.boundary(jb.UCB(), horizon=10).collections[0].get_array()[0, 3]
    assert needed == pytest.approx(np.sqrt(2 * np.log(6)) * 0.5 / np.sqrt(1.25), abs=0.02)
