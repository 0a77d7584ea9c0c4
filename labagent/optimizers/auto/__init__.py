"""The default optimizer. docs/auto.md explains it; `optimizer.py` is the place to start reading."""

from labagent.optimizers.auto.optimizer import Auto

__all__ = ["Auto"]
