"""A finished run's mistakes, suspect labels, drift and comparison with another."""
