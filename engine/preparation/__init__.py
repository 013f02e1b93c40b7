"""Turning a mail or a ticket into the text that a model reads."""
