"""Priors, drift, delay and samples from the command line and from files; figures for print."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from matplotlib.text import Text

import jaxbandit as jb
from jaxbandit.cli.arm_files import ArmFile
from jaxbandit.cli.goal import Goal
from jaxbandit.cli.setting import Setting

ROWS = [[0.6, 0.4], [0.25, 1], [0.125, 0.5]]


def read(tmp_path, text, kind):
    (tmp_path / "arms.csv").write_text(text, encoding="utf-8", newline="")
    return [each.tolist() for each in getattr(ArmFile(tmp_path / "arms.csv", None), kind)()]


@pytest.mark.parametrize(
    "text",
    [
        "0.6,0.4\n0.25,1\n0.125,0.5",
        "\ufeffA,B\r\n0.6,0.4\r\n\r\n0.25,1\r\n0.125,0.5\r\n,\r\n",
        "Rates by week\n\nweek;A;B\n-;rate;rate\n1;0,6;0,4\n2;0,25;1\n3;0,125;0,5\n",
        ",0,1\n0,0.6,0.4\n1,0.25,1.0\n2,0.125,0.5\n",
        "0,1\n0.6,0.4\n0.25,1.0\n0.125,0.5\n",
        "period\t1\t2\n10\t0.125\t0.5\n9\t0.25\t1\n8\t0.6\t0.4\n",
        'date,A,B,notes\n2024-03-02,0.25,1,"a, b"\n2024-03-01,0.6,0.4,\n2024-03-03,0.125,0.5,ok\n',
        "Period,Arm,Mean\n1,a,0.6\n2,A,0.25\n3,a,0.125\n3,b,0.5\n2,b,1\n1,b ,0.4\n",
    ],
)
def test_periods_as_people_save_them(tmp_path, text):
    assert read(tmp_path, text, "periods") == ROWS


def test_means_instances_and_samples(tmp_path):
    for text in "0.5,0.25,\n", "mean\n0.5\n0.25\n", "arm,mean\nA,0.5\nB,0.25\n":
        assert read(tmp_path, text, "means") == [0.5, 0.25]
    text = "test,A,B\nhome,0.6,0.4\ncart,0.25,1\nnews,0.125,0.5\n"
    assert read(tmp_path, text, "instances") == [[row] for row in ROWS]
    text = "instance,period,A,B\nx,2,3,4\ny,1,5,6\nx,1,1,2\ny,2,7,8\n"
    assert sorted(read(tmp_path, text, "instances")) == np.arange(1, 9).reshape(2, 2, 2).tolist()
    for text in 'A,B\n0,"1,300.5"\n7,\n', "visitor,arm,revenue\n1,A,0\n2,B,1300.5\n3,A,7\n":
        assert read(tmp_path, text, "samples") == [[0, 7], [1300.5]]


@pytest.mark.parametrize(
    ("text", "kind", "message"),
    [
        ("", "means", "is empty"),
        ("A,B\n0.5,0.4\n0.3,\n", "instances", "row 3: B is empty"),
        ("n/a,0.4,0.3\n", "means", "row 1: column 1 'n/a' is not a number"),
        ("A,B\n3%,4%\n", "means", "'3%' is not a number"),
        ("A,B\n0.5,0.4\n0.3,0.2,0.1\n", "periods", "line 3|more cells"),
        ("0,1\n1,1\n", "samples", "could be a header or data"),
        ("n,A,B\n" + "".join(f"{i},0.5,0.4\n" for i in range(5)), "periods", "n counts up"),
        ("test,A,B\nx,1,2\nTotal,1,2\n", "instances", "row 3: it sums up"),
        ("A,B\n0.5,0.4\n0.3,0.2\n", "means", "2 rows of means.*--over-time"),
        ("period,arm,mean\n1,A,0.5\n1,B,0.4\n2,A,0.3\n", "periods", "row 4.*has 0 for arm 'b'"),
        ("instance,period,A,B\nx,1,1,2\nx,2,1,2\ny,1,1,2\n", "instances", "from 1 to 2"),
        ("A\tB\n1.234\t2\n", "means", "--decimal"),
    ],
)
def test_a_faulty_file_names_its_cause(tmp_path, text, kind, message):
    with pytest.raises(ValueError, match=message):
        read(tmp_path, text, kind)


def test_compare_gives_what_python_does(cli):
    Path("samples.csv").write_text("A,B\n0,1\n4,2\n0,\n")
    Path("prior.csv").write_text("instance,period,A,B\nx,1,1,2\nx,2,3,1\ny,1,2,2\ny,2,0,1\n")
    options = "--samples samples.csv --prior prior.csv --delay 3 --horizon 40 --quantiles 0.1,0.9"
    printed = cli("compare", *options.split(), "--policy", "UCB(c=[1,2])", "--policy", "MOSS")
    arms = jb.Empirical([[0, 4, 0], [1, 2]]).prior([[[1, 2], [3, 1]], [[2, 2], [0, 1]]])
    policies = {"UCB(c=[1,2])": jb.UCB(c=[1, 2]), "MOSS": jb.MOSS()}
    expected = jb.simulate(
        policies, jb.Delayed(arms, 3), horizon=40, times=100, quantiles=[0.1, 0.9]
    )
    assert np.array_equal(xr.load_dataset("compare/compare.nc").regret, expected.regret)
    table = pd.read_csv("compare/compare.csv")
    assert np.allclose(
        table["regret_quantile_0.9"], expected.regret_quantile[..., 1].values.ravel()
    )
    assert printed.splitlines()[0] == (
        "2 Empirical arms from samples of 3, 2; means over 2 periods drawn from 2 instances; "
        "40 items one at a time; outcomes delayed by 3 items"
    )
    assert printed.count("MOSS") == 1


def test_named_priors_and_a_users_own_files(tmp_path):
    (tmp_path / "mine.py").write_text(
        "import jax, jaxbandit as jb\n"
        "def tilted(key): return jax.random.uniform(key, (2,)) + jax.numpy.array([0, 2])\n"
        "class Flat(jb.Bandit):\n    def sample(self, key, mean, sd): return mean\n"
    )
    moments = {"uniform(1,3)": (2, 1 / 3), "normal(1,2)": (1, 4), "Beta(2, 0.5)": (0.8, 0.16 / 3.5)}
    for text, (mean, variance) in (moments | {"gamma(3,2)": (1.5, 0.75)}).items():
        drawn = Goal(prior=text).arms(Setting("gaussian", arms=3)).variation.instances
        assert drawn.shape[1:] == (1, 3)
        assert np.allclose([drawn.mean(), drawn.var()], [mean, variance], 0.07)
    own = Goal(prior=f"{tmp_path}/mine.py:tilted").arms(Setting(f"{tmp_path}/mine.py:Flat"))
    assert (own.family, own.means.round(1).tolist()) == ("flat", [0.5, 2.5])
    assert Setting().over({"family": "absent.py:Flat"}).distribution is type(own)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--means 0.5,0.4 --prior uniform", "--means and --prior each give the means"),
        ("--prior cauchy", "neither a CSV file"),
        ("--prior beta", "needs two numbers"),
        ("--prior uniform(1,0)", "is not a distribution"),
        ("--prior normal(0,1)", "prior's means must be at least 0"),
        ("--prior absent.csv", "absent.csv: No such file"),
        ("--over-time 0.6,0.4;0.4", "every arm's mean in each period"),
        ("--over-time 0.6,0.4;0.4,0.6 --bound", "needs fixed means"),
        ("--over-time 0.6,0.4;0.4,0.6 --arms 3", "--arms describes a worst case"),
        ("--samples a.csv --family poisson", "no --family but gaussian"),
        ("--family empirical", "--samples"),
        ("--family poisson --means 1,2 --sd 2", "--sd 2 needs --family gaussian"),
        ("--means 0.5,0.4 --delay -1", "whole number from 0"),
        ("--quantiles 0.1,0.9", "need --means"),
    ],
)
def test_a_mistake_in_the_options(cli, options, message):
    assert message in cli("compare", *options.split(), status=2)


def test_a_figure_for_print():
    long_name = (
        "A policy whose name says at very great length just what it does, and then some more"
    )
    policies = {"UCB": jb.UCB(c=np.arange(1, 8)), long_name: jb.UCB()}
    arms = jb.Bernoulli([0.5, 0.4])
    result = jb.simulate(policies, arms, horizon=50, times=5, quantiles=[0.1, 0.5, 0.9])
    axes = jb.plot.curves(result, bound={"Bound": lambda items: jb.bounds.lai_robbins(arms, items)})
    labels = [line.get_label() for line in axes.lines]
    assert labels == [*(f"UCB, c = {c}" for c in range(1, 8)), long_name, "Bound"]
    assert np.allclose(axes.lines[-1].get_ydata(), jb.bounds.lai_robbins(arms, result.time))
    looks = {(str(line._unscaled_dash_pattern), line.get_marker()) for line in axes.lines[:-1]}
    assert len(looks) == 8
    band = axes.collections[0].get_paths()[0].vertices[:, 1]
    assert band.max() == result.regret_quantile[0, 0, -1]
    figure = axes.figure
    figure.draw_without_rendering()
    for text in *axes.get_legend().findobj(Text), axes.xaxis.label, axes.yaxis.label:
        assert figure.bbox.count_contains(text.get_window_extent().padded(-0.5).corners()) == 4
    assert not axes.get_legend().get_window_extent().overlaps(axes.xaxis.label.get_window_extent())
    with pytest.raises(ValueError, match="a bound needs one value or 5"):
        jb.plot.curves(result, bound=[1, 2])
