"""Styling widgets with less work, since it is most of what opening a screen or a dialog costs."""

from textual import events, on
from textual.cache import LRUCache
from textual.css.model import RuleSet
from textual.css.styles import RulesMap
from textual.css.stylesheet import Stylesheet
from textual.dom import DOMNode
from textual.screen import Screen, ScreenResultType


class IndexedStylesheet(Stylesheet):
    """Textual goes through every rule for every widget. This hands it only those whose names are all around it."""

    def __init__(self, variables: dict[str, str]) -> None:
        super().__init__(variables=variables)
        self._parse_cache = LRUCache(256)  # With more sources than Textual's 64, each new one has them all parsed.
        self._indexed: list[RuleSet] = []
        self._names_needed: dict[RuleSet, list[set[str]]] = {}
        self._narrowed: dict[frozenset[str], Stylesheet] = {}

    def apply(self, node: DOMNode, *, animate: bool = False, cache: dict[tuple, RulesMap] | None = None) -> None:
        if self.rules is not self._indexed:
            self._indexed, self._narrowed = self.rules, {}
            self._names_needed = {rule: self._names_needed.get(rule) or _names_in(rule) for rule in self.rules}
        components = frozenset(f".{name}" for name in node._get_component_classes())
        names = components.union(*(each._selector_names for each in node.css_path_nodes))
        if names not in self._narrowed:
            narrowed = self._narrowed[names] = Stylesheet()
            near = (rule for rule in self.rules if not names.isdisjoint(rule.selector_names))
            narrowed._rules = [rule for rule in near if any(map(names.issuperset, self._names_needed[rule]))]
        self._narrowed[names].apply(node, animate=animate, cache=cache)


def _names_in(rule: RuleSet) -> list[set[str]]:
    """The types, classes and ids in each of its selectors."""
    return [{part.css.partition(":")[0] for part in each.selectors} for each in rule.selector_set]


class StyledOnce(Screen[ScreenResultType]):
    """Textual would style all its widgets again once it knows its size, and whenever it comes into view."""

    def on_compose(self) -> None:
        app = self.app
        for length, breakpoints in zip(app.size, (app.HORIZONTAL_BREAKPOINTS, app.VERTICAL_BREAKPOINTS), strict=True):
            self.add_class(*self._get_breakpoint_classes(length, breakpoints or []))

    @on(events.ScreenResume)
    def _keep_styles(self, event: events.ScreenResume) -> None:
        event.refresh_styles = False  # The app sees to a change of theme.
