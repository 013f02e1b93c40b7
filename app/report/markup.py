"""HTML as a tree, in which a string is always text and never markup."""

from collections.abc import Iterable, Sequence
from xml.etree.ElementTree import Element

from topotext.app.drawing.text import visible

Content = Element | str | None


def tag(name: str, *children: Content, **attributes: object) -> Element:
    """`name` may carry classes, as in `p.note`. An attribute's underscores become hyphens."""
    name, *classes = name.split(".")
    element = Element(name, {key.replace("_", "-"): str(value) for key, value in attributes.items()})
    if classes:
        element.set("class", " ".join(classes))
    for child in children:
        if isinstance(child, Element):
            element.append(child)
        elif child and len(element):
            element[-1].tail = (element[-1].tail or "") + child
        elif child:
            element.text = (element.text or "") + child
    return element


def own_words(text: str) -> Element:
    """A user's label or text, which may run from right to left without turning the sentence around it."""
    return tag("bdi", visible(text))


def table(headings: Sequence[str], rows: Iterable[Element], kind: str = "") -> Element:
    head = tag("tr", *(tag("th", heading, scope="col") for heading in headings))
    return tag(f"table.{kind}" if kind else "table", tag("thead", head), tag("tbody", *rows))
