"""The explorer's screens, a file for each."""
