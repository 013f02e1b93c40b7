"""The explorer."""

import os

# Textual paints on a timer, so at its usual 60 frames a second a keystroke can wait 17 ms for nothing.
os.environ.setdefault("TEXTUAL_FPS", "240")
