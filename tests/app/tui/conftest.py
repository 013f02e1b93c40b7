"""Driving the explorer. `until`, `shown` and `errors` are fixtures, and can also be imported from here."""

import asyncio
import time

import pytest
from textual import constants, events
from textual.css.stylesheet import Stylesheet
from textual.keys import key_to_character
from textual.widgets import Input, TextArea

from tests.app.word_learner import follow_words
from tests.app.word_map import follow_word_map
from topotext.app.tui.app import TopotextApp

SIZES = [(80, 24), (140, 40)]
_PARSED = {}


def opening_on(name):
    """The explorer without its Data screen, which would first read and audit the sample."""
    return type("TopotextApp", (TopotextApp,), {"DEFAULT_MODE": name})()


async def until(pilot, condition, seconds=60):
    """Let the app run until `condition()` holds, and return what it gave."""
    began = time.monotonic()
    while not (result := condition()):
        waited = time.monotonic() - began
        assert waited < seconds, f"gave up waiting, with {errors(pilot.app)} and\n{shown(pilot.app)}"
        await asyncio.sleep(min(max(waited / 5, 0.03), 0.3))  # Each look renders the whole screen.
    await pilot.pause()
    return result


async def see(pilot, *words):
    """Wait until all of these are on the screen."""
    await until(pilot, lambda: all(map(shown(pilot.app).__contains__, words)))


async def burst(pilot, *keys):
    """As from a fast typist or a slow connection: all the keys arrive before the first is handled."""
    for key in keys:
        pilot.app.post_message(events.Key(key, key if len(key) == 1 else key_to_character(key)))
    await pilot.pause()


def shown(app):
    """The characters on the screen."""
    return "\n".join(strip.text for strip in app.screen._compositor.render_strips())


def errors(app):
    """The titles of the errors that the app is showing."""
    return [notification.title for notification in app._notifications if notification.severity == "error"]


@pytest.fixture(name="until")
def _until():
    return until


@pytest.fixture(name="shown")
def _shown():
    return shown


@pytest.fixture(name="errors")
def _errors():
    return errors


@pytest.fixture(autouse=True)
def stillness(monkeypatch):
    """Nothing blinks or slides, so that a snapshot does not depend on its moment."""
    monkeypatch.setattr(constants, "TEXTUAL_ANIMATIONS", "none")
    monkeypatch.setattr(Input.cursor_blink, "_default", False)
    monkeypatch.setattr(TextArea.cursor_blink, "_default", False)


@pytest.fixture(autouse=True)
def styles_parsed_once(monkeypatch):
    """For each theme, and not again by every test's app."""
    parse = Stylesheet._parse_rules

    def parse_once(stylesheet, css, **options):
        key = css, *options.items(), *stylesheet._variables.items()
        if key not in _PARSED:
            _PARSED[key] = parse(stylesheet, css, **options)
        return _PARSED[key]

    monkeypatch.setattr(Stylesheet, "_parse_rules", parse_once)


@pytest.fixture(autouse=True)
def word_labelling(monkeypatch):
    """The Label and Map screens start no worker and download no encoder."""
    monkeypatch.setattr("topotext.app.tui.screens.label.follow_labelling", follow_words)
    monkeypatch.setattr("topotext.app.tui.screens.map.follow_map", follow_word_map)
