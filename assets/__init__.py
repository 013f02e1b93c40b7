"""The stylesheets, presets, catalogue and embedded sample."""
