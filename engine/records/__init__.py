"""Plain data that every other part may import."""
