"""Text to structure: tokens, the document complex and the corpus graph."""
