"""Measurements of labagent: each module is a command, run from the repository's root."""
