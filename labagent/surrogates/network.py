"""A small dense network with its gradients, and the optimizer that trains it.

Surrogates that share structure across parts, and policies, need gradients that scikit-learn does not give.
"""

import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Singles = NDArray[np.float32]
Tape = list[tuple[Singles, Singles | None]]
"""What a forward pass leaves for the backward one: each layer's input, and the slope that led to it."""

MOMENTUM, VARIANCE_MEMORY = 0.9, 0.98
STEPS_PER_ROTATION = 40
LONGEST_ROTATED_SIDE = 200  # the cost grows with its cube


@dataclass
class Network:
    layers: list[Singles]
    """One matrix for each layer, whose last row is the bias."""
    smooth: bool
    """SiLU between the layers, or else ReLU."""

    @classmethod
    def random(cls, widths: Sequence[int], rng: np.random.Generator, *, smooth: bool) -> "Network":
        layers = [
            rng.normal(0, (inputs + 1) ** -0.5, (inputs + 1, outputs)).astype(np.float32)
            for inputs, outputs in itertools.pairwise(widths)
        ]
        layers[-1] *= 0.1
        return cls(layers, smooth)

    def __call__(self, inputs: Singles, tape: Tape | None = None) -> Singles:
        values, slope = inputs, None
        for layer in self.layers:
            if tape is not None:
                tape.append((values, slope))
            values = values @ layer[:-1]
            values += layer[-1]
            if layer is self.layers[-1]:
                break
            gate = _sigmoid(values) if self.smooth else (values > 0).astype(np.float32)
            values *= gate
            if tape is not None:
                slope = gate + values * (1 - gate) if self.smooth else gate
        return values

    def backward(self, tape: Tape, gradient: Singles) -> tuple[list[Singles], Singles]:
        """From the gradient at the outputs to those of the layers and of the inputs."""
        gradients = []
        for layer, (values, slope) in zip(reversed(self.layers), reversed(tape), strict=True):
            gradients.append(np.vstack([values.T @ gradient, gradient.sum(axis=0)]))
            gradient = gradient @ layer[:-1].T
            if slope is not None:
                gradient *= slope
        return gradients[::-1], gradient


def _sigmoid(values: Singles) -> Singles:
    gate = values * np.float32(0.5)
    np.tanh(gate, out=gate)
    gate *= 0.5
    gate += 0.5
    return gate


class Soap:
    """Adam in the eigenbasis of one matrix's gradients (Vyas et al., 2024). It changes the matrix in place.

    On networks this small it reaches a precision that plain Adam does not in ten times the steps.
    """

    def __init__(self, matrix: Singles) -> None:
        self.matrix = matrix
        self.steps = 0
        self.mean, self.variance = np.zeros_like(matrix), np.zeros_like(matrix)
        sides = {axis: size for axis, size in enumerate(matrix.shape) if size <= LONGEST_ROTATED_SIDE}
        self.bases = {axis: np.eye(size, dtype=np.float32) for axis, size in sides.items()}
        self.spreads = {axis: np.zeros_like(basis) for axis, basis in self.bases.items()}

    def descend(self, gradient: Singles, rate: float, decay: float = 0.0) -> None:
        if self.steps % 2 == 0:
            for axis, spread in self.spreads.items():
                spread += 0.05 * ((gradient.T @ gradient if axis else gradient @ gradient.T) - spread)
        if self.steps % STEPS_PER_ROTATION == 0:
            self._rotate()
        self.steps += 1
        rotated = _turned(gradient, self.bases)
        self.mean += (1 - MOMENTUM) * (rotated - self.mean)
        self.variance += (1 - VARIANCE_MEMORY) * (rotated * rotated + 1e-20 - self.variance)
        unbiased = rate * (1 - VARIANCE_MEMORY**self.steps) ** 0.5 / (1 - MOMENTUM**self.steps)
        back = {axis: basis.T for axis, basis in self.bases.items()}
        self.matrix *= 1 - rate * decay
        self.matrix -= unbiased * _turned(np.divide(self.mean, np.sqrt(self.variance) + 1e-8), back)

    def _rotate(self) -> None:
        for axis, spread in self.spreads.items():
            basis = np.linalg.eigh(spread + 1e-20 * np.eye(len(spread)))[1].astype(np.float32)
            change = self.bases[axis].T @ basis
            self.mean, self.variance = _turned(self.mean, {axis: change}), _turned(self.variance, {axis: change**2})
            self.bases[axis] = basis


def _turned(matrix: Singles, bases: dict[int, Singles]) -> Singles:
    for axis, basis in bases.items():
        matrix = matrix @ basis if axis else basis.T @ matrix
    return matrix


def schedule(step: int, steps: int) -> float:
    """The share of the full learning rate: a short rise, then a straight fall to nothing."""
    return min((step + 1) / 30, 1.0, 1.4 * (1 - step / steps))
