"""The stated limits. Past one, topotext refuses before it spends the memory."""

from topotext.engine.errors import InputError

TEXT_CHARACTERS = 1_000_000
TRAINING_ROWS = 5_000_000
LABELS = 10_000


def check_row_count(rows: int) -> None:
    if rows > TRAINING_ROWS:
        cause = f"There are {rows:,} rows, and the limit is {TRAINING_ROWS:,}."
        raise InputError("Too many rows", cause, "Train on a sample of them.")


def check_text_length(text: str, where: str = "The text") -> None:
    if len(text) > TEXT_CHARACTERS:
        cause = f"{where} has {len(text):,} characters, and the limit is {TEXT_CHARACTERS:,}."
        raise InputError("Text too long", cause, "Shorten it, or cut it into several texts.")
