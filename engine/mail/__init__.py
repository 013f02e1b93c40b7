"""Which of a mail's lines are its sender's own, and how much each of the others weighs."""
