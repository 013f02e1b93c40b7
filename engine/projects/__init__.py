"""The store: a project's rows, and who gave each label and how. A plain file's label edits are kept here too."""
