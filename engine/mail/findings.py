"""What the audit says of preparation."""

from collections import Counter, defaultdict
from collections.abc import Sequence

from topotext.engine.mail.html import without_html
from topotext.engine.mail.preparation import Preparation, sample_rows
from topotext.engine.records.datasets import Finding, Row
from topotext.engine.tables.findings import ROWS_NAMED
from topotext.engine.wording import counted, listing, quoted

_KINDS = {
    "quoted": "quoted replies",
    "header": "mail headers",
    "greeting": "greetings",
    "signature": "signatures",
    "recurring": "recurring lines",
}


def set_aside_findings(rows: Sequence[Row], has_subject: bool) -> list[Finding]:
    """What training would convert, and the lines that would weigh less, with the commonest examples."""
    sample = sample_rows(row for row in rows if row.split != "test")
    preparation, changed, converted = Preparation.fit(sample, has_subject), [], 0
    texts: Counter[str] = Counter()
    examples: dict[str, Counter[str]] = defaultdict(Counter)
    for row in sample:
        aside = [(line.aside, line.text.strip()) for line in preparation.ticket(row.text).lines if line.aside]
        aside = [(kind, text) for kind, text in dict.fromkeys(aside) if any(map(str.isalpha, text))]
        is_html = without_html(row.text) != row.text
        converted += is_html
        texts.update({kind for kind, _ in aside})
        for kind, text in aside:
            examples[kind][text] += 1
        changed += [row.line] * bool(aside or is_html)
    if not changed:
        return []
    commonest = {kind: listing([quoted(text) for text, _ in examples[kind].most_common(3)]) for kind in texts}
    parts = [f"{name} in {texts[kind]:,}, such as {commonest[kind]}" for kind, name in _KINDS.items() if texts[kind]]
    informative = [name for kind, name in _KINDS.items() if kind in preparation.informative]
    sentences = [
        f"Preparation changes {len(changed):,} of the {counted(len(sample), 'text')} that it was tried on.",
        f"It turns HTML into text in {converted:,}." * bool(converted),
        f"These lines weigh less: {'; '.join(parts)}." * bool(parts),
        f"The {listing(informative)} help to predict the labels, and keep their weight." if informative else "",
        "The file stays as it is, and --no-prepare gives every line the same weight.",
    ]
    return [Finding("set_aside", " ".join(filter(None, sentences)), tuple(sorted(changed)[:ROWS_NAMED]))]
