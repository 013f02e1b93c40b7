"""Several models over several seeds, on shared splits, and what their differences amount to."""
