"""A label's name as a text to learn from."""

import re


def label_text(label: str, description: str = "", needed: bool = False) -> str:
    """Its name and description. A code such as C01 gives no text, unless one is `needed`."""
    name = re.sub(r"[_-]", " ", label).strip() or label
    if any(map(str.isalpha, name[1:])):
        return f"{name}: {description}" if description else name
    return description or (name if needed else "")
