"""From a dataset and its labels to the splits that a run uses; the audit."""
