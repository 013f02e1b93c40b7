"""The views of the Label screen."""
