"""Plans, and the next stage from results as people save them."""

import dataclasses
import json
import shutil

import numpy as np
import pandas as pd
import pytest
from reference import adaptive
from scipy import stats
from support import ROOT, agrees

import jaxbandit as jb
from jaxbandit.planning.advice import advise
from jaxbandit.planning.experiment import Experiment
from jaxbandit.planning.results_files.observations import Columns, read_stages

# 30,000 binary items, gaps up to 0.2; looks at 638, 1556 and 3794 items, then seven batches.
SAVED = ROOT / "tests/data/plan.json"
PLAN = jb.Plan.load(SAVED)
NORMAL = Experiment(10**6, 5, "normal", 1, ("NA", "01"), sd=2.5)
CLEAN = "stage,arm,items,total\n1,A,300,150\n1,B,340,160\n2,A,1200,610\n2,B,1100,540\n"
EXPECTED = [[[300, 150], [340, 160]], [[1200, 610], [1100, 540]]]


@pytest.fixture
def read(tmp_path):
    def reading(text, experiment=PLAN.experiment, decimal=None, **columns):
        path = tmp_path / "results.csv"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return read_stages(path, experiment, Columns(**columns), decimal).tolist()

    return reading


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace(",", ";").replace("1200", "1.200").replace("610", "610,0"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace("1200", '"1,200"'),
        CLEAN.upper().replace(",A,", ",a,").replace(",", " , "),
        "\n" + CLEAN.replace("\n2,A", "\n\n,,,\n2,A") + " , ,,\n\n",
        "Results so far\n\n" + CLEAN,
        CLEAN.replace("\n", ',"a note, too"\n'),
        "total,items,arm,stage\n540,1100,B,2\n150,300,A,1.0\n610,1200,A,2\n160,340,B,1",
    ],
)
def test_files_as_people_save_them(read, text):
    assert read(text) == EXPECTED


def test_one_row_per_item(read):
    text = "Wave;Variant;Bought\n1;A;TRUE\n1;A;false\n1;B;1\n\n2;b;0\n"
    stages = read(text, stage="wave", arm="variant", outcome="bought")
    assert stages == [[[2, 1], [1, 1]], [[0, 0], [1, 0]]]


@pytest.mark.parametrize("rows", [2, 3000])
@pytest.mark.parametrize(
    "row", ["1;NA;-2,5\n1;01;1,25\n", "1,NA,-2.5\n1,01,1.25\n", '1,NA,"-2,5"\n1,01,"1,25"\n']
)
def test_decimal_marks_and_names_that_look_like_something_else(read, row, rows):
    header = "stage;arm;outcome\n" if ";" in row else "stage,arm,outcome\n"
    assert read(header + row * rows, NORMAL) == [[[rows, -2.5 * rows], [rows, 1.25 * rows]]]
    with pytest.raises(ValueError, match=f"row {2 * rows + 2}: outcome is empty"):
        read(header + row * rows + f"1{header[5]}NA{header[5]}\n", NORMAL)


def test_an_ambiguous_number_is_not_guessed(read):
    text = "stage;arm;items;total\n1;NA;10;1.234\n"
    with pytest.raises(ValueError, match="row 2: total '1.234'.*--decimal"):
        read(text, NORMAL)
    assert read(text, NORMAL, decimal=",")[0][0] == [10, 1234]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (CLEAN.replace("2,B", "2,C"), "row 5: arm 'C' is not one of 'A', 'B'"),
        (CLEAN.replace("160", "341"), "row 3: total '341' is above"),
        (CLEAN.replace("340", "-340"), "row 3: items '-340' is negative"),
        (CLEAN.replace("340", "340.5"), "row 3: items '340.5' is not a whole"),
        (CLEAN.replace(",160", ","), "row 3: total is empty"),
        (CLEAN.replace("160", "n/a"), "row 3: total 'n/a' is not a number"),
        (CLEAN + "\n1,a,5,1\n", "row 7: arm 'a' has an earlier row"),
        (CLEAN.replace("2,", "3,"), "no items for stage 2"),
        (CLEAN.replace("300,150", "300,150,5"), "line 2"),
        (CLEAN.replace("total", "wins"), "needs either"),
        (CLEAN.replace("arm", "variant"), "no header row"),
        (CLEAN.replace("1200", "120000"), "over twice"),
        (CLEAN.encode("utf-16"), "not UTF-8"),
        ("stage,arm,outcome\n1,A,1\n1,B,\n", "row 3: outcome is empty"),
        ("stage,arm,outcome\n1,A,2\n", "row 2: outcome '2' is not 0, 1"),
        ("", "it is empty"),
    ],
)
def test_errors_name_the_cause(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def results(*stages):
    rows = [
        (i, arm, *pair)
        for i, each in enumerate(stages, 1)
        for arm, pair in zip("AB", each, strict=True)
    ]
    return pd.DataFrame(rows, columns=["stage", "arm", "items", "total"])


def test_decisions_follow_the_actual_counts():
    assert PLAN.next().next == PLAN.next(results()).next == {"A": 319, "B": 319}
    uneven = PLAN.next(results([(300, 150), (350, 170)]))
    assert (uneven.stage, uneven.decision, uneven.next) == (2, "continue", {"A": 478, "B": 428})
    overshot = PLAN.next(results([(2000, 1010), (2000, 1000)]))
    assert (overshot.decision, overshot.next) == ("continue", {"A": 3715, "B": 0})
    assert PLAN.next(results([(600, 300), (0, 0)])).next == {"A": 178, "B": 778}


def test_a_commitment_stands():
    clear = [(319, 100), (319, 200)]
    assert PLAN.next(results(clear)).next == {"A": 0, "B": 29362}
    later = PLAN.next(results(clear, [(0, 0), (9000, 0)]))
    assert (later.stage, later.decision, later.next) == (3, "commit", {"A": 0, "B": 20362})
    done = PLAN.next(results(clear, [(0, 0), (29362, 0)]))
    assert (done.decision, done.leader, done.next) == ("done", "B", {"A": 0, "B": 0})


def drawn(plan, means, items, rng):
    sd = plan.experiment.sd
    return rng.normal(items * means, sd * items**0.5) if sd else rng.binomial(items, means)


def policys_stages(plan, means, runs):
    """Runs of the plan's policy by `jb.step`. Yields the stages so far, and its next one's items.

    Ties are left out, because `advise` tosses its own coin. So are near ties, because a plan's
    boundary is rounded.
    """
    rng, experiment = np.random.default_rng(0), plan.experiment
    arms = {"family": experiment.possible.family, "sd": experiment.possible.sd}
    opening = jb.step(plan.policy, [0, 0], [0, 0], horizon=experiment.items, seed=0, **arms)
    for _ in range(runs):
        move, stages = opening, np.zeros((0, 2, 2))
        while move:
            screening = len(stages) < len(plan.looks) and not move.commit
            tied = not screening and not move.commit and np.ptp(move.scores) < 1e-3
            stage = np.zeros((2, 2))
            # A screening stage is one move on each arm.
            for _ in range(1 + screening):
                total = drawn(plan, means[move.arm], move.items, rng)
                stage[move.arm] += move.items, total
                move = move.after(total)
            if not tied:
                yield stages, stage[:, 0].tolist()
            stages = np.r_[stages, [stage]]


def disagreements(plan, decisions):
    """Lazily, the stages after which `advise` gives other items than the policy did."""
    return (
        stages.tolist()
        for stages, items in decisions
        if list(advise(plan, stages).next.values()) != items
    )


@pytest.fixture(scope="module", params=["binary", "normal"])
def played(request):
    """A plan, and its policy's decisions on close arms and on arms that screening often parts."""
    plan, level = PLAN, 0.3
    if request.param == "normal":
        experiment = Experiment(30000, 10, "normal", 0.2, ("A", "B"), sd=0.5)
        plan, level = dataclasses.replace(PLAN, experiment=experiment), 1e6
    close = policys_stages(plan, [level, level + 0.003], runs=30)
    apart = policys_stages(plan, [level + 0.05, level], runs=20)
    return plan, [*close, *apart]


def test_next_decides_as_the_plans_policy_does(played):
    plan, decisions = played
    assert list(disagreements(plan, decisions)) == []
    assert {len(stages) for stages, _ in decisions} == set(range(10))
    # Some run commits at each look.
    ends = {
        len(stages) for stages, items in decisions if stages[..., 0].sum() + max(items) == 30000
    }
    assert ends == {1, 2, 3, 9}


@pytest.mark.parametrize(
    "change",
    [
        {"boundary": [[0] * len(row) for row in PLAN.boundary]},
        {"boundary": [[0.8 * limit for limit in row] for row in PLAN.boundary]},
        {"policy": PLAN.policy.replace(alpha=1.1 * PLAN.policy.alpha)},
    ],
    ids=["zeroed boundary", "shrunk boundary", "raised bar"],
)
def test_a_wrong_plan_decides_otherwise(played, change):
    plan, decisions = played
    assert any(disagreements(dataclasses.replace(plan, **change), decisions))


def has_the_bayes_boundary(plan):
    limits = adaptive.limits(plan.looks[-1] / plan.experiment.items, len(plan.batches))
    return np.allclose(np.concatenate(plan.boundary), np.concatenate(limits), 0, 1e-3)


def test_the_saved_plan_has_the_bayes_boundary_and_its_policys_loss():
    assert has_the_bayes_boundary(PLAN)
    bandit = jb.Bernoulli(PLAN.worst_means)
    result = jb.simulate(PLAN.policy, bandit, horizon=30000, replications=400_000, seed=1)
    assert agrees(result.regret, PLAN.loss, result.regret_se, PLAN.loss_se)


def followed_regret(plan, means, runs):
    rng, means, regrets = np.random.default_rng(0), np.array(means), []
    for _ in range(runs):
        stages = np.zeros((0, 2, 2))
        while (advice := advise(plan, stages)).decision != "done":
            items = np.array(list(advice.next.values()))
            stages = np.r_[stages, [np.c_[items, drawn(plan, means, items, rng)]]]
        assert len(stages) <= plan.experiment.stages
        assert stages[..., 0].sum() == plan.experiment.items
        regrets.append(stages[..., 0].sum(axis=0) @ (means.max() - means))
    return np.mean(regrets), stats.sem(regrets)


@pytest.mark.slow
def test_following_next_loses_what_the_plan_promised():
    regret, error = followed_regret(PLAN, PLAN.worst_means, 6000)
    assert agrees(regret, PLAN.loss, error, PLAN.loss_se)


def test_two_stages_on_a_few_dozen_items_from_the_command_line(cli, tmp_path):
    arguments = (
        "plan",
        "--items",
        40,
        "--stages",
        2,
        "--outcome",
        "normal",
        "--sd",
        2.5,
        "--max-gap",
        3,
    )
    assert "An even split throughout" in cli(*arguments, "--arms", "old $1,new $2")
    plan = jb.Plan.load("plan.json")
    each, gaps = np.arange(1, 20)[:, None], np.linspace(0, 3, 3000)
    best = (
        (gaps * (each + (40 - 2 * each) * stats.norm.sf(gaps / 2.5 * np.sqrt(each / 2))))
        .max(1)
        .min()
    )
    assert plan.loss == pytest.approx(best, 1e-3)
    assert plan.alternatives["test_then_roll_out"] == pytest.approx(best, 1e-3)
    assert (
        plan.alternatives["even_split"] == pytest.approx(plan.alternatives["equal_batches"]) == 60
    )
    regret, error = followed_regret(plan, np.add(plan.worst_means, 1e6), 2000)
    assert agrees(regret, plan.loss, error)
    assert (tmp_path / "plan-loss.png").stat().st_size > 10_000
    assert "exists already" in cli(*arguments, status=2)
    with pytest.raises(FileExistsError):
        PLAN.save("plan.json")
    assert jb.Plan.load("plan.json") == plan


@pytest.mark.slow
def test_a_small_binary_plan():
    """It has the fewest stages that give several looks and a boundary that is not all zeros."""
    plan = jb.plan(items=60, stages=5, max_gap=0.9)
    assert len(plan.looks) > 1
    assert len(plan.looks) + len(plan.batches) == 5
    assert np.concatenate(plan.boundary).any()
    assert has_the_bayes_boundary(plan)
    assert list(disagreements(plan, policys_stages(plan, plan.worst_means, 50))) == []
    rates = np.linspace(0, 1, 101)
    surface = jb.exact(plan.policy, jb.Bernoulli.grid(rates, rates), horizon=60).regret
    assert plan.loss == pytest.approx(
        surface.values[abs(rates - rates[:, None]) < 0.901].max(), 1e-3
    )
    rivals = "even_split", "test_then_roll_out", "equal_batches"
    assert plan.loss < 0.9 * min(plan.alternatives[name] for name in rivals)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("options", "most"),
    [
        ({"items": 30000, "stages": 10, "max_gap": 0.2}, 0.75),
        ({"items": 1e9, "stages": 20, "max_gap": 0.001, "baseline": 0.001}, 0.07),
        ({"items": 30, "stages": 4, "max_gap": 0.9}, 0.9),
    ],
)
def test_binary_plans(options, most):
    plan = jb.plan(**options)
    assert plan.scaled_loss <= most
    assert list(disagreements(plan, policys_stages(plan, plan.worst_means, 100))) == []
    regret, error = followed_regret(plan, plan.worst_means, 1000)
    assert agrees(regret, plan.loss, error, plan.loss_se)


def test_next_from_the_command_line_changes_no_file(cli, tmp_path):
    shutil.copy(SAVED, "plan.json")
    (tmp_path / "results.csv").write_text(CLEAN)
    assert cli("next", "plan.json", "--json")["next"] == {"A": 319, "B": 319}
    assert "Screening is over" in cli("next", "plan.json", "results.csv").replace("\n", " ")
    assert (tmp_path / "plan.json").read_bytes() == SAVED.read_bytes()
    assert (tmp_path / "results.csv").read_text() == CLEAN
    assert "missing.csv: No such file" in cli("next", "plan.json", "missing.csv", status=2)
    assert "not a jaxbandit plan" in cli("next", "results.csv", status=2)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 2}, "upgrade"),
        ({"looks": [5]}, "add up"),
        ({"boundary": [[0]]}, "boundary"),
        ({"policy": 3}, "damaged"),
    ],
)
def test_damaged_plans(tmp_path, change, message):
    (tmp_path / "plan.json").write_text(json.dumps(PLAN.to_dict() | change))
    with pytest.raises(ValueError, match=message):
        jb.Plan.load(tmp_path / "plan.json")
