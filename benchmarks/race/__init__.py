"""The optimizer race: labagent against other tuners, in runs of hardware. See README.md."""
