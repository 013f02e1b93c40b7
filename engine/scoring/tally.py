"""Each label's share of a random sample, with no model's help."""

from collections import Counter
from collections.abc import Iterable, Sequence

from msgspec import Struct

from topotext.engine.records.datasets import Row
from topotext.engine.scoring.metrics import wilson_interval


class TalliedShare(Struct, frozen=True):
    label: str
    share: float
    interval: tuple[float, float]
    """Wilson's, at 95 %."""


def tally_shares(sample: Sequence[Row], labels: Iterable[str] = ()) -> list[TalliedShare]:
    """The commonest first. `labels` are listed even where no row has them."""
    counts = Counter(dict.fromkeys(labels, 0))
    counts.update(label for row in sample for label in row.labels or ())
    ordered = sorted(counts.items(), key=lambda item: (-item[1], item[0])) if sample else []
    return [TalliedShare(label, n / len(sample), wilson_interval(n, len(sample))) for label, n in ordered]
