"""A phone's CPU cluster and DDR, their governors, and the workloads that they run."""
