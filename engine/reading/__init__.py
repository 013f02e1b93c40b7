"""From a file to a dataset: formats, columns and cells; and writing a table back."""
