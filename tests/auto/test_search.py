"""What `auto` finds, through `Study`."""

import math

import numpy as np
import pytest

import labagent
from labagent.optimizers.auto import gp, ranking
from tests.auto.campaigns import bowl, campaign, cells, knobs, noise, search

LEAST_F = {"minimize": "f"}


def test_finds_the_best_of_mixed_knobs_within_the_rules():
    problem = {
        "knobs": {
            "gain": {"low": -3.0, "high": 3.0},
            "delay": {"low": 10, "high": 100_000, "log": True},
            "floor": {"values": [1, 2, 4, 8]},
            "top": {"values": [1, 2, 4, 8]},
            "mode": {"values": ["a", "b", "c"]},
            "fast": {"values": [False, True]},
        },
        "rules": ["floor <= top"],
        "goal": LEAST_F,
    }

    def cost(gain, delay, floor, top, mode, fast):
        return (gain - 1) ** 2 + (math.log10(delay) - 2) ** 2 + top / 4 + 3 / floor + (mode != "c") + (not fast)

    runs, best = campaign(problem, lambda run: {"f": cost(**run.knobs)}, 70)
    assert all(run.knobs["floor"] <= run.knobs["top"] for run in runs)
    assert cost(**best.knobs) < 1.75 + 0.3


@pytest.mark.parametrize(
    ("goal", "reading"),
    [
        ({"maximize": "f"}, lambda gap: -5 - gap),
        ({"minimize": "f"}, lambda gap: gap - 0.05),
        ({"minimize": "f"}, lambda gap: 10 ** (20 * gap - 15)),
        ({"minimize": "f"}, lambda gap: 1e12 + 1e6 * gap),
        ({"minimize": "f"}, lambda gap: math.floor(100 * gap)),
        ({"maximize": "f"}, lambda gap: max(0.0, 0.2 - gap)),
        ({"minimize": "abs(f - 2)"}, lambda gap: 2 + gap),
    ],
    ids=["negative", "crossing zero", "decades", "offset", "steps", "mostly zero", "target"],
)
def test_any_kind_of_metric(goal, reading):
    _, best = campaign({"knobs": knobs(2), "goal": goal}, lambda run: {"f": reading(bowl(run.knobs) - 1)}, 30)
    assert bowl(best.knobs) < 1.01


@pytest.mark.parametrize("level", [0.0, 7.0])
def test_a_constant_metric_leaves_it_exploring(level):
    runs, best = campaign({"knobs": knobs(2), "goal": LEAST_F}, lambda run: {"f": level}, 25)
    assert len(set(cells(runs))) == len(cells(runs))
    assert np.ptp([run.knobs["x0"] for run in runs]) > 0.8
    assert best.objective == pytest.approx(level)


@pytest.mark.parametrize("limit", ["errors == 0", "errors <= 0", "locked == 1", "locked > 0.5"])
def test_limits_on_counts_and_flags(limit):
    def measure(run):
        shortfall = max(0.0, 0.35 - run.knobs["x0"])
        return {"errors": math.ceil(200 * shortfall), "locked": float(not shortfall)}

    _, best = campaign({"knobs": knobs(1), "goal": {"minimize": "x0", "limits": [limit]}}, measure, 25)
    assert 0.35 <= best.knobs["x0"] < 0.4


def test_finds_a_small_feasible_region():
    problem = {"knobs": knobs(4), "goal": {"maximize": "x0", "limits": ["f <= 1.02"]}}
    _, best = campaign(problem, lambda run: {"f": bowl(run.knobs, 0.2)}, 45)
    assert bowl(best.knobs, 0.2) <= 1.02
    assert best.knobs["x0"] > 0.28


def test_the_answer_stays_inside_a_limit_despite_noise_and_drift():
    goal = {"minimize": "power / stock.power", "limits": ["time <= 1.1 * stock.time"]}

    def slowdown(setting):
        return 1 + 0.5 * (0.5 - setting["x0"])

    def answer(seed):
        def measure(run):
            drift = 1 + 0.001 * run.number
            power = (0.5 + run.knobs["x0"]) * bowl({"x1": run.knobs["x1"]})
            return {
                "power": power * drift * noise(run, salt=seed),
                "time": slowdown(run.knobs) * drift * noise(run, salt=100 + seed),
            }

        return campaign({"knobs": knobs(2), "goal": goal, "seed": seed}, measure, 40)[1].knobs

    slowdowns = np.array([slowdown(answer(seed)) for seed in range(5)])
    assert slowdowns.max() <= 1.1
    assert np.median(slowdowns) > 1.06


@pytest.mark.parametrize("factor", [0.2, 5.0])
def test_outliers_do_not_become_the_answer(factor):
    seen = set()

    def measure(run):
        is_outlier = len(seen) in (3, 12, 21) and run.knobs["x0"] not in seen
        seen.add(run.knobs["x0"])
        return {"f": bowl(run.knobs) * noise(run) * (factor if is_outlier else 1)}

    _, best = campaign({"knobs": knobs(3), "goal": LEAST_F}, measure, 50)
    assert bowl(best.knobs) < 1.02
    assert best.objective == pytest.approx(1, abs=0.1)


def test_a_failing_region_is_avoided():
    def measure(run):
        return None if run.knobs["x0"] < 0.4 else {"f": bowl(run.knobs, 0.45)}

    runs, best = campaign({"knobs": knobs(3, stock=0.8), "goal": LEAST_F}, measure, 50)
    failed = cells(run for run in runs if measure(run) is None)
    assert len(set(failed)) == len(failed) <= 8
    assert bowl(best.knobs, 0.45) < 1.001


def test_the_best_may_lie_on_the_edge_of_failure():
    def measure(run):
        return None if run.knobs["x0"] < 0.4 else {"f": bowl(run.knobs, 0.2)}

    runs, best = campaign({"knobs": knobs(3), "goal": LEAST_F}, measure, 50)
    assert sum(measure(run) is None for run in runs) < 25
    assert best.knobs["x0"] >= 0.4
    assert bowl(best.knobs, 0.2) < 1.04 + 0.03


def test_goes_far_afield_when_stock_and_all_near_it_fail():
    def measure(run):
        return {"f": bowl(run.knobs, 1.0)} if run.knobs["x0"] > 0.85 else None

    _, best = campaign({"knobs": knobs(2), "goal": LEAST_F}, measure, 35)
    assert bowl(best.knobs, 1.0) < 1.02


@pytest.mark.parametrize("stock", [2.0, "other"])
def test_stock_may_lie_outside_the_space(stock):
    odd = {"low": 0.0, "high": 1.0} if stock == 2.0 else {"values": ["a", "b"]}
    problem = {"knobs": knobs(2) | {"odd": odd | {"stock": stock}}, "goal": {"minimize": "f / stock.f"}}
    _, best = campaign(problem, lambda run: {"f": bowl({name: run.knobs[name] for name in knobs(2)})}, 30)
    assert best.knobs["odd"] != stock
    assert best.objective == pytest.approx(1 / 1.08, abs=0.01)


@pytest.mark.parametrize("size", [0.0, 0.02])
@pytest.mark.parametrize("stock", [{}, {"stock": 2}])
def test_a_small_space_is_used_up(size, stock):
    problem = {"knobs": {name: {"low": 0, "high": 3, **stock} for name in "ab"}, "rules": ["a <= b"], "goal": LEAST_F}
    with labagent.Study(problem) as study:
        runs = search(study, lambda run: {"f": bowl(run.knobs, 1) * noise(run, size)}, 100)
        assert study.progress().phase != "search"
        assert study.best().knobs == {"a": 1, "b": 1}
    assert len({tuple(run.knobs.values()) for run in runs}) == 10
    assert len(cells(runs)) <= (11 if not size else 25)


def test_200_knobs_of_which_few_matter():
    def measure(run):
        return {"f": bowl({name: run.knobs[name] for name in ("x3", "x70", "x150")})}

    runs, _ = campaign({"knobs": knobs(200), "goal": LEAST_F}, measure, 40)
    assert min(measure(run)["f"] for run in runs) < 1.04


def test_a_long_history_is_thinned_without_losing_the_best(monkeypatch):
    monkeypatch.setattr(ranking, "MOST_ROWS", 24)
    sizes, invert = [], gp.invert
    monkeypatch.setattr(gp, "invert", lambda matrix: sizes.append(len(matrix)) or invert(matrix))
    runs, best = campaign({"knobs": knobs(3), "goal": LEAST_F}, lambda run: {"f": bowl(run.knobs)}, 80)
    assert max(sizes) <= 24
    assert best.objective == pytest.approx(min(bowl(run.knobs) for run in runs))


def test_a_failed_fit_falls_back_to_sampling(monkeypatch, caplog):
    def refuse(_):
        raise np.linalg.LinAlgError("singular")

    monkeypatch.setattr(gp, "invert", refuse)
    runs, best = campaign({"knobs": knobs(2), "goal": LEAST_F}, lambda run: {"f": bowl(run.knobs)}, 20)
    assert len(set(cells(runs))) == len(cells(runs)) > 15
    assert best.objective == pytest.approx(min(bowl(run.knobs) for run in runs))
    assert "could not be fitted" in caplog.text


def test_an_objective_that_spans_decades():
    def measure(run):
        return {"ber": min(0.5, 10 ** (12 * bowl(run.knobs, 0.2) - 24)) * noise(run, 0.02)}

    _, best = campaign({"knobs": knobs(3, stock=0.6), "goal": {"minimize": "ber"}}, measure, 35)
    assert best.objective < 1.5e-12


def test_a_lower_limit_on_a_metric_that_spans_decades():
    def measure(run):
        return {"hours": 10 ** (20 * run.knobs["x0"] - 12 * (run.knobs["x1"] - 0.3) ** 2) * noise(run, 0.05)}

    _, best = campaign({"knobs": knobs(2), "goal": {"minimize": "x0", "limits": ["hours >= 1e8"]}}, measure, 30)
    assert 0.399 < best.knobs["x0"] < 0.42


def test_a_glitch_on_a_bench_without_noise_is_read_again():
    def measure(run):
        return {"f": bowl(run.knobs) * (0.05 if run.number == 13 else 1)}

    _, best = campaign({"knobs": knobs(4), "goal": LEAST_F}, measure, 45)
    assert bowl(best.knobs) < 1.01
    assert best.objective == pytest.approx(bowl(best.knobs), abs=0.02)


def test_a_small_noisy_space_is_not_judged_by_single_readings():
    problem = {"knobs": {"mode": {"values": list("abcdef")}}, "goal": LEAST_F}
    runs, best = campaign(problem, lambda run: {"f": noise(run, 0.1) * (1 - 0.2 * (run.knobs["mode"] == "d"))}, 60)
    assert best.knobs == {"mode": "d"}
    assert cells(runs).count(("d", 0)) > 1


def test_a_limit_that_is_met_exactly_in_a_small_space():
    def measure(run):
        rpm, is_turbo = run.knobs["rpm"], run.knobs["mode"] == "turbo"
        return {"f": rpm / 100 + 5 * is_turbo, "celsius": 90 - rpm / 100 - 5 * is_turbo}

    free = {
        "rpm": {"values": [1000, 2000, 3000], "stock": 3000},
        "mode": {"values": ["quiet", "turbo"], "stock": "turbo"},
    }
    _, best = campaign({"knobs": free, "goal": LEAST_F | {"limits": ["celsius <= 70"]}}, measure, 20)
    assert best.knobs == {"rpm": 2000, "mode": "quiet"}


def test_rules_that_leave_almost_nothing():
    free = {f"x{index}": {"low": 0.0, "high": 1.0} for index in range(9)}
    runs, _ = campaign({"knobs": free, "rules": [" <= ".join(free)], "goal": LEAST_F}, lambda run: {"f": 1.0}, 1)
    assert list(runs[0].knobs.values()) == sorted(runs[0].knobs.values())


def test_a_clamped_knob_counts_in_the_goal_as_it_was_in_force():
    with labagent.Study({"knobs": knobs(2, stock=0.9), "goal": {"minimize": "x0 + f"}}) as study:
        for _ in range(30):
            run = study.ask()
            x0, x1 = run.knobs.values()
            study.tell(run, {"f": 0.31 - 0.3 * x1}, {"x0": max(x0, 0.5) if x1 > 0.5 else x0})
        assert study.best().knobs["x1"] <= 0.5


def test_after_a_rejection_the_next_finalist_is_a_safer_one():
    def measure(run):
        luck = 0.985 if run.role == "search" else 1
        return {"time": (1.06 - 0.2 * run.knobs["x0"]) * noise(run, salt=1) * luck}

    goal = {"minimize": "x0", "limits": ["time <= 1"]}
    with labagent.Study({"knobs": knobs(2, stock=0.9), "goal": goal, "budget": {"runs": 60}}) as study:
        while run := study.ask():
            study.tell(run, measure(run))
        assert study.best().verdict == "improved"
        assert 0.3 < study.best().knobs["x0"] < 0.4
