"""Pure functions from a record and a width to Rich text, shared by the explorer and the command line."""
