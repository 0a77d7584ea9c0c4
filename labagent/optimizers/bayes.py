"""`bo`, `ibo` and `ibo-restart` of Sadasivam et al. (DAC 2018), on the bayesian-optimization package."""

import math
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from bayes_opt import TargetSpace, acquisition
from bayes_opt.parameter import wrap_kernel
from pydantic import Field, StrictInt
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import Matern
from threadpoolctl import ThreadpoolController

from labagent.knob import Floats
from labagent.optimizers.base import NoProposal, Request
from labagent.optimizers.whole import Trial, WholeSettings
from labagent.schema import Table
from labagent.space import Setting, Space

MOST_OBSERVATIONS = 400
GLOBAL_CANDIDATES, LOCAL_CANDIDATES = 4000, 250
REFINEMENT_RADII = (0.2, 0.1, 0.05, 0.02, 0.01)
_threads = ThreadpoolController()


class BayesOptions(Table):
    acquisition: Literal["ucb", "ei"] = "ucb"
    kappa: float = Field(0.5, ge=0)
    nu: float = Field(2.5, gt=0)
    length_scale: float = Field(1.0, gt=0)
    """With every knob scaled to 0..1."""
    noise: float = Field(1e-6, gt=0)
    """The variance of a reading, as a share of the variance of all. The default is the package's."""
    initial: StrictInt = Field(5, ge=1)
    """Random settings before a model is fitted."""
    evaluations: StrictInt = Field(50, ge=1)
    """Settings in one group's round."""


class _Candidates(TargetSpace):
    """The package's search space, offering only the legal, untried points that it is given.

    Its own sampling and refinement know no rules, and its categorical encoding is faulty.
    """

    offered: Floats

    def random_sample(self, *_: Any, **__: Any) -> Floats:
        return self.offered


class Joint(WholeSettings[BayesOptions]):
    Options = BayesOptions

    def choose(self, index: int, cursor: int, request: Request) -> tuple[Setting, int] | NoProposal:
        columns, partners, history = self.frame(index)
        with _threads.limit(limits=1):
            setting = self._suggest(columns, partners, history, request) or self.any_new(request.rng)
        return setting if isinstance(setting, NoProposal) else (setting, 0)

    def frame(self, index: int) -> tuple[list[int], Floats, list[Trial]]:
        """The columns that setting number `index` may change, the point that it changes, and what is known."""
        return list(range(len(self.space))), np.zeros(len(self.space)), self.trials

    def _suggest(self, columns: list[int], partners: Floats, history: list[Trial], request: Request) -> Setting | None:
        rng = request.rng
        group = Space(dict(item for column, item in enumerate(self.space.knobs.items()) if column in columns))
        tried = [trial.setting for trial in self.trials[-10 * MOST_OBSERVATIONS :]] if group.size else []
        taken = {row.tobytes() for row in self.space.encode(tried + [run.knobs for run in request.pending])}

        def whole(points: Floats) -> Floats:
            """The legal, untried settings that these points of the group make with its partners."""
            full = np.tile(partners, (len(points), 1))
            full[:, columns] = group.snap(points)
            full = full[self.space.legal(full)]
            return full[[row.tobytes() not in taken for row in full]] if group.size and len(full) else full

        joint = len(columns) == len(self.space)
        offered = whole(
            self.space.sample(rng, GLOBAL_CANDIDATES) if joint else rng.random((GLOBAL_CANDIDATES, len(columns)))
        )
        rewards = _rewards(history := _most_telling(history))
        if len(history) < self.options.initial or rewards is None or not len(offered):
            return self.first_new(offered)
        space = _Candidates(None, {f"{n:04}": (0.0, 1.0) for n in columns}, allow_duplicate_points=True)
        settings = [trial.setting for trial in history] + [run.knobs for run in request.pending]
        lies = [rewards.min()] * len(request.pending)  # keeps new settings away from those still out
        _register(space, group.encode(settings), [*rewards, *lies])
        kernel = wrap_kernel(Matern(self.options.length_scale, nu=self.options.nu), group.features)
        model = GaussianProcessRegressor(kernel, alpha=self.options.noise, optimizer=None, normalize_y=True)
        rule = (
            acquisition.UpperConfidenceBound(kappa=self.options.kappa)
            if self.options.acquisition == "ucb"
            else acquisition.ExpectedImprovement(xi=0.01)
        )
        space.offered = offered[:, columns]
        best = rule.suggest(model, space, n_smart=0)
        for radius in REFINEMENT_RADII:
            nearby = whole(rng.normal(best, radius, (LOCAL_CANDIDATES, len(columns))))
            space.offered = np.vstack([best, nearby[:, columns]])
            best = rule.suggest(model, space, n_smart=0, fit_gp=False)
        return self.first_new(np.vstack([whole(best[None].astype(float)), offered]))


class Iterative(Joint):
    """One knob group at a time, the others held at the best setting of the rounds before."""

    def frame(self, index: int) -> tuple[list[int], Floats, list[Trial]]:
        groups, size = self.space.groups, self.options.evaluations
        turn = index // size
        best = min((trial for trial in self.trials if trial.index < turn * size), key=lambda t: t.rank, default=None)
        if best and math.isfinite(best.violation):
            partners = self.space.encode([best.setting])[0]
        else:
            partners = self.space.sample(np.random.default_rng([self.problem.seed, 0, turn]), 256)[0]
        history = [trial for trial in self.trials if self.remembers(trial.index // size, turn)]
        return groups[turn % len(groups)], partners, history

    def remembers(self, earlier_turn: int, turn: int) -> bool:
        return (turn - earlier_turn) % len(self.space.groups) == 0


class IterativeRestart(Iterative):
    """Each round starts afresh: old observations were made with other partners, and mislead."""

    def remembers(self, earlier_turn: int, turn: int) -> bool:
        return earlier_turn == turn


def _most_telling(history: list[Trial]) -> list[Trial]:
    """The best and the latest, so that a model's cost stays bounded."""
    if len(history) <= MOST_OBSERVATIONS:
        return history
    half = MOST_OBSERVATIONS // 2
    return sorted(history[:-half], key=lambda trial: trial.rank)[:half] + history[-half:]


def _rewards(history: Sequence[Trial]) -> Floats | None:
    """A broken limit ranks below every setting that holds them, and a failure with the worst of all."""
    losses, violations = np.array([(trial.loss, trial.violation) for trial in history]).reshape(-1, 2).T
    worked = np.isfinite(losses + violations)
    if not worked.any():
        return None
    held, broke = worked & (violations == 0), worked & (violations > 0)
    if broke.any():
        edge, spread = losses[held if held.any() else worked].max(), np.ptp(losses[worked]) or 1.0
        losses[broke] = edge + spread * violations[broke] / violations[broke].max()
    losses[~worked] = losses[worked].max()
    return np.asarray(-losses / max(np.abs(losses).max() / 1e100, 1.0))  # the model squares them


def _register(space: TargetSpace, points: Floats, rewards: Sequence[float]) -> None:
    """Points that coincide are merged, since the package prints a line for each duplicate."""
    unique, slot = np.unique(points, axis=0, return_inverse=True)
    for point, reward in zip(unique, np.bincount(slot, rewards) / np.bincount(slot), strict=True):
        space.register(point, reward)
