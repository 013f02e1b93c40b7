"""What people said about a dataset's rows: label edits and the names of labels."""
