"""A file to rows and back: parsing each format, finding the columns, reading the cells, and writing a table."""
