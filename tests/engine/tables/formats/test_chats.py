"""A chat log is read by message, in the forms that phones in several languages write."""

import pytest

from topotext.engine.tables.datasets import load_dataset

TEXTS = ["Note: the oven is cold, again", "Two things\n\n1. a hob\n12/3 or later: fine", "<3 thanks"]
STARTS = [
    "14/05/2025, 18:07 - ",
    "5/14/25, 6:07\u202fPM - ",
    "14.05.25, 18:07 - ",
    "14/5/25, 6:07 p. m. - ",
    "14-05-2025 18:07 - ",
    "2025/5/14 下午6:07 - ",
    "14\u200f/5\u200f/2025، 6:07 م - ",
    "[14/05/2025, 18:07:31] ",
    "\u200e[14.05.25, 6:07:31 PM] ",
    "[18:07, 14/05/2025] ",
]


@pytest.mark.parametrize("start", STARTS)
def test_a_row_for_each_message(file, start):
    entries = ["Ana joined", f"Ana Ruiz: {TEXTS[0]}", "Bo: <Medien ausgeschlossen>", f"+44 7700 900123: {TEXTS[1]}"]
    entries += ["Bo: \u200eimage omitted", f"Bo: {TEXTS[2]}"]
    dataset = load_dataset(file("chat.txt", "".join(f"{start}{entry}\n" for entry in entries).replace("\n", "\r\n")))
    assert [(row.line, row.text, row.labels) for row in dataset.rows] == [
        (line, text, None) for line, text in zip((2, 4, 9), TEXTS, strict=True)
    ]
    assert [(finding.kind, finding.rows) for finding in dataset.findings] == [("chat", (1, 3, 8))]


def test_dated_lines_without_senders_stay_whole(file):
    lines = [f"14/05/2025, 18:0{n} - the oven is cold" for n in range(4)]
    assert [row.text for row in load_dataset(file("notes.txt", "\n".join(lines))).rows] == lines
