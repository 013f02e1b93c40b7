"""The keys of a list with a cursor, whose widget has `action_move(rows)` and `action_page(pages)`."""

from textual.binding import Binding, BindingType

LIST_KEYS: list[BindingType] = [
    Binding("up", "move(-1)", show=False),
    Binding("down", "move(1)", show=False),
    Binding("pageup", "page(-1)", show=False),
    Binding("pagedown", "page(1)", show=False),
    Binding("home", "move(-1_000_000_000)", show=False),
    Binding("end", "move(1_000_000_000)", show=False),
]
