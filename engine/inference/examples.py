"""Texts to try a run on."""

from topotext.engine.runs.folder import Run
from topotext.engine.tables.datasets import load_dataset


def example_texts(run: Run | None) -> list[str]:
    """Those that it did not train on; failing that, any of its texts; and with none, the sample's."""
    rows = [row for row in (run.rows() if run else ()) if row.text] or load_dataset("sample").rows
    return [row.text for row in rows if row.split != "train"] or [row.text for row in rows]
