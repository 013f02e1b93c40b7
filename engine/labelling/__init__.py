"""Labelling with no run: groups of texts, and the queue that chooses the next one."""
