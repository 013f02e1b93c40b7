"""The parts of the Review and Topics screens."""
