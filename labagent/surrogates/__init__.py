"""Models that stand in for measured parts, and their comparison."""
