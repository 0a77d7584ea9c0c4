"""Tuning laws: small trained networks from conditions to a setting."""

from labagent.law.law import Law

__all__ = ["Law"]
