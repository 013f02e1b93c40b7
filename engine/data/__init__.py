"""Files to datasets, and datasets to splits."""
