"""The other tuners, at their defaults, behind one ask/tell interface. Each minimizes."""

import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from benchmarks.race.axes import Axis, Listed
from benchmarks.race.judge import Outcome

Point = list[float]  # a position on each axis


class Peer(ABC):
    def __init__(self, axes: Sequence[Axis], limits: int, start: Point, seed: int) -> None:
        self.axes, self.limits, self.start, self.seed = axes, limits, start, seed
        self.tops = np.array([axis.top for axis in axes], float)
        self.outcomes: list[Outcome] = []

    @abstractmethod
    def ask(self) -> Point:
        """The next point; `start` comes first."""

    def tell(self, point: Point, outcome: Outcome) -> None:
        self.outcomes.append(outcome)

    def ranking(self, noise: float) -> Sequence[Outcome]:
        """What the tool believes of each point told, with a standard error added to each excess if there is `noise`.

        Most believe the reading, whose standard error is that noise.
        """
        return [Outcome(told.cost, tuple(excess + noise for excess in told.excesses)) for told in self.outcomes]


class Optuna(Peer):
    PENALTY = 10  # for CMA-ES, which takes no constraints: 1% over a limit costs 10% of the objective

    def __init__(self, sampler: str, axes: Sequence[Axis], limits: int, start: Point, seed: int) -> None:
        import optuna

        super().__init__(axes, limits, start, seed)
        optuna.logging.set_verbosity(optuna.logging.ERROR)
        self.space = {str(place): self._distribution(axis) for place, axis in enumerate(axes)}
        first = dict(zip(self.space, start, strict=True))
        self.penalized = sampler == "CmaEsSampler"
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            options = {"x0": first} if self.penalized else {}
            self.study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed, **options))
        self.study.enqueue_trial(first)

    @staticmethod
    def _distribution(axis: Axis) -> Any:
        from optuna import distributions

        if not isinstance(axis, Listed):
            return distributions.FloatDistribution(0, 1)
        if axis.is_ordered:
            return distributions.IntDistribution(0, int(axis.top))
        return distributions.CategoricalDistribution(range(len(axis.values)))

    def ask(self) -> Point:
        self.trial = self.study.ask(self.space)
        return [self.trial.params[name] for name in self.space]

    def tell(self, point: Point, outcome: Outcome) -> None:
        super().tell(point, outcome)
        cost = outcome.cost
        for place, excess in enumerate(outcome.excesses):
            if self.penalized:
                cost += self.PENALTY * abs(self.outcomes[0].cost) * max(excess, 0)
            else:
                self.trial.set_constraint(str(place), excess)
        self.study.tell(self.trial, cost)


class BayesianOptimization(Peer):
    RANDOM_POINTS = 5  # as in its own maximize()

    def __init__(self, axes: Sequence[Axis], limits: int, start: Point, seed: int) -> None:
        import bayes_opt
        from scipy.optimize import NonlinearConstraint

        super().__init__(axes, limits, start, seed)
        self.search = bayes_opt.BayesianOptimization(
            f=None,
            pbounds={f"x{place:03}": (0.0, 1.0) for place in range(len(axes))},
            constraint=NonlinearConstraint(None, np.full(limits, -np.inf), np.zeros(limits)) if limits else None,
            random_state=seed,
            verbose=0,
            allow_duplicate_points=True,
        )

    def ask(self) -> Point:
        if not self.outcomes:
            self.asked = np.array(self.start) / self.tops
        else:
            # It cannot suggest before some point has met the limits.
            ready = len(self.outcomes) > self.RANDOM_POINTS and self.search.max is not None
            named = self.search.suggest() if ready else self.search.random_sample(1)[0]
            self.asked = self.search.space.params_to_array(named)
        return list(self.asked * self.tops)

    def tell(self, point: Point, outcome: Outcome) -> None:
        super().tell(point, outcome)
        # It is told the point before rounding: otherwise it never learns, and asks for that point again.
        excesses = np.squeeze(outcome.excesses) if self.limits else None
        self.search.register(self.asked, -outcome.cost, excesses)


class BoTorch(Peer):
    """Constrained qLogNEI as in BoTorch's closed-loop tutorial; its best is by posterior mean, as in Ax."""

    SOBOL_POINTS = 5
    DRAWS, MOST_STEPS = 256, 200  # the tutorial's

    def __init__(self, axes: Sequence[Axis], limits: int, start: Point, seed: int) -> None:
        import torch

        super().__init__(axes, limits, start, seed)
        torch.manual_seed(seed)
        self.sobol = torch.quasirandom.SobolEngine(len(axes), scramble=True, seed=seed)
        self.points: list[Any] = []
        self.model: Any = None

    def ask(self) -> Point:
        import torch
        from botorch.acquisition import LinearMCObjective, qLogNoisyExpectedImprovement
        from botorch.optim import optimize_acqf
        from botorch.sampling import SobolQMCNormalSampler

        if not self.outcomes:
            return self.start
        if self.model is None:
            return list(self.sobol.draw(1)[0].numpy() * self.tops)
        acquisition = qLogNoisyExpectedImprovement(
            self.model,
            self.inputs,
            sampler=SobolQMCNormalSampler(torch.Size([self.DRAWS])),
            objective=LinearMCObjective(torch.tensor([-1.0] + [0.0] * self.limits).double()),
            constraints=[partial(torch.select, dim=-1, index=1 + limit) for limit in range(self.limits)] or None,
        )
        bounds = torch.tensor([[0.0], [1.0]]).double().expand(2, len(self.axes))
        options = {"maxiter": self.MOST_STEPS}
        best, _ = optimize_acqf(acquisition, bounds, q=1, num_restarts=10, raw_samples=512, options=options)
        return list(best[0].numpy() * self.tops)

    def tell(self, point: Point, outcome: Outcome) -> None:
        import torch
        from botorch.fit import fit_gpytorch_mll
        from botorch.models import SingleTaskGP
        from gpytorch.mlls import ExactMarginalLogLikelihood

        super().tell(point, outcome)
        self.points.append(np.array(point) / self.tops)
        if len(self.points) > self.SOBOL_POINTS:
            self.inputs = torch.tensor(np.array(self.points))
            outputs = torch.tensor([[told.cost, *told.excesses] for told in self.outcomes], dtype=torch.double)
            self.model = SingleTaskGP(self.inputs, outputs)
            fit_gpytorch_mll(ExactMarginalLogLikelihood(self.model.likelihood, self.model))

    def ranking(self, noise: float) -> Sequence[Outcome]:
        if self.model is None:
            return super().ranking(noise)
        posterior = self.model.posterior(self.inputs)
        costs, excesses = posterior.mean[:, 0], (posterior.mean + bool(noise) * posterior.variance.sqrt())[:, 1:]
        return [Outcome(cost, tuple(own)) for cost, own in zip(costs.tolist(), excesses.tolist(), strict=True)]


PEERS: dict[str, Callable[[Sequence[Axis], int, Point, int], Peer]] = {
    "optuna-gp": partial(Optuna, "GPSampler"),
    "optuna-tpe": partial(Optuna, "TPESampler"),
    "optuna-cmaes": partial(Optuna, "CmaEsSampler"),
    "botorch": BoTorch,
    "bayes-opt": BayesianOptimization,
}
