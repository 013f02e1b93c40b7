"""The plain models that the others have to beat."""
