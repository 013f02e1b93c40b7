"""When two texts are copies of one."""

from xxhash import xxh3_64_intdigest


def plain_form(text: str) -> str:
    """What is left of a text when case and spacing are ignored."""
    return " ".join(text.casefold().split())


def text_key(text: str, seed: int = 0) -> int:
    """A number that copies of a text share. Sorting by it is a shuffle that the seed decides."""
    return xxh3_64_intdigest(plain_form(text).encode(errors="replace"), seed)
