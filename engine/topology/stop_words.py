"""The words that say little by themselves, for each language that has a list."""

from functools import cache

from topotext.engine.files import ASSETS


@cache
def stop_words(language: str) -> frozenset[str]:
    listed = {path.stem: path for path in (ASSETS / "stop_words").glob("*.txt")}
    return frozenset(listed[language].read_text("utf-8").split() if language in listed else ())


def all_stop_words() -> frozenset[str]:
    return frozenset().union(*(stop_words(path.stem) for path in (ASSETS / "stop_words").glob("*.txt")))
