"""The loop, checkpoints, scores and calibration. Nothing here knows a particular model."""
