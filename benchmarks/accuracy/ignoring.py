"""Groups that ignore the airline: python -m benchmarks.accuracy.ignoring airline_complaints.csv

Of the first 1,200 complaints: how many groups have an airline's handle as their first word, and the groups' normalised
mutual information with the airline and with the label.
"""

import csv
import sys
from pathlib import Path

from sklearn.metrics import normalized_mutual_info_score

from benchmarks.commands import save
from topotext.engine import presets
from topotext.engine.labelling.groups import group_texts

HANDLES = ["united", "usairways", "americanair", "southwestair", "jetblue", "virginamerica"]

with Path(sys.argv[1]).open(newline="", encoding="utf-8") as file:
    rows = list({row["text"]: row for row in list(csv.DictReader(file))[:1200]}.values())
plain, _ = group_texts([row["text"] for row in rows], presets.resolve({}).located())
cases = {"nothing": None, "handles": (HANDLES, []), "column": ([], [[row["airline"] for row in rows]])}
figures = {}
for name, ignored in cases.items():
    grouping = plain.copy()
    if ignored:
        grouping.ignore(*ignored)
    groups, words = [*map(grouping.group_of, range(len(rows)))], [*map(grouping.words, range(len(grouping.members)))]
    figures[name] = {"groups": len(words), "led_by_a_handle": sum(own[0] in HANDLES for own in words)}
    for column in ("airline", "label"):
        figures[name][column] = round(normalized_mutual_info_score([row[column] for row in rows], groups), 3)
    print(name, *map(" ".join, words), sep="\n  ")
save("ignoring", figures)
