"""The run folder: writing, listing and loading it."""
