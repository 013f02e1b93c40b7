"""A split while it is being drawn."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping

from msgspec.structs import replace

from topotext.engine.errors import InputError
from topotext.engine.records.datasets import ENOUGH, FAIR, Origin, Row, SplitName
from topotext.engine.records.scores import FEWEST_TEXTS
from topotext.engine.splits import draws
from topotext.engine.tables.copies import split_keys

FOLDS_BELOW = 1_000
"""With fewer labelled rows than this, a tenth is too small to score on."""
_LABELLED: tuple[SplitName, ...] = ("train", "validation", "test")
_FEWEST_IN_TEMPLATE = 5
_FEWEST_IN_BULK = 15
_RESERVED = 1 << 63

Relabelled = Mapping[int, tuple[str, ...] | None]


class Draft:
    """Lists parallel to the dataset's rows. A row whose split is None is left out."""

    def __init__(self, rows: list[Row], seed: int, origins: Mapping[int, Origin]) -> None:
        self.rows = rows
        self.given = any(row.split for row in rows)
        self.text_keys = self.keys = split_keys((row.text for row in rows), seed)
        """Rows are drawn by `keys`, which near copies share once they are grouped."""
        self.origins = [origins.get(index, row.origin) for index, row in enumerate(rows)]
        self.labels = [None if row.split == "unlabelled" else row.labels for row in rows]
        self.splits: list[SplitName | None] = [
            None if not row.text.strip() else "unlabelled" if labels is None else row.split or "train"
            for row, labels in zip(rows, self.labels, strict=True)
        ]
        self.folds: dict[int, int] = {}

    def rows_in(self, *splits: SplitName) -> list[int]:
        return [index for index, split in enumerate(self.splits) if split in splits]

    def assign(self, indices: Iterable[int], split: SplitName | None) -> None:
        for index in indices:
            self.splits[index] = split

    def strata(self, indices: list[int]) -> draws.Strata:
        return draws.stratify((self.keys[index], self.labels[index] or ()) for index in indices)

    def group_near_copies(self, relabelled: Relabelled) -> float:
        """Give the labelled rows that are near copies one key, and return the share of texts that took another's.

        Not where they are most of a label. That is how its texts are written, and new ones will be like them.
        """
        from topotext.engine.splits.near_copies import near_copies  # It loads numpy.

        # A text that the file labels gives its group the key, so that an edit does not move the group.
        first: dict[int, int] = {}
        for indices in (self.rows_in(*_LABELLED), [at for at, labels in relabelled.items() if labels is not None]):
            for index in sorted(indices, key=self.keys.__getitem__):
                first.setdefault(self.keys[index], index)
        labels = [relabelled.get(at) if self.labels[at] is None else self.labels[at] for at in first.values()]
        keys, sizes, moved = list(first), Counter(labels), dict[int, int]()
        for numbers in near_copies([self.rows[index].text for index in first.values()]):
            groups = defaultdict(list)
            for at, number in enumerate(numbers):
                groups[number].append(at)
            for group in (group for group in groups.values() if len(group) > 1):
                counts = Counter(labels[at] for at in group)
                if sum(count for its, count in counts.items() if 2 * count > sizes[its]) < _FEWEST_IN_TEMPLATE:
                    moved |= {keys[at]: keys[group[0]] for at in group[1:]}
        self.keys = [moved.get(key, key) for key in self.text_keys]
        return len(moved) / max(len(keys), 1)

    def may_score(self, *splits: SplitName) -> list[int]:
        return [index for index in self.rows_in(*splits) if self.origins[index] in FAIR]

    def drawn(self, relabelled: Relabelled) -> list[int]:
        """The rows of the random sample that are not held out yet."""
        rows = (index for index in self.rows_in("train", "unlabelled") if self.origins[index] == "random")
        return [index for index in rows if relabelled.get(index, self.labels[index]) is not None]

    def hold_out_sample(self, drawn: list[int], splits: tuple[SplitName, ...]) -> None:
        """For a model that is not scored out of fold. Where the sample is most of the labels, only tenths of it.

        With two splits the test split gets all, unless there is enough for both or nothing else to validate on.
        """
        if not (sampled := {self.keys[index] for index in drawn}):
            return
        if 2 * len(sampled) > len({self.keys[index] for index in self.rows_in(*_LABELLED)}):
            self.hold_out(splits, [at for at in self.rows_in("train") if self.keys[at] in sampled])
            return
        if len(drawn) < 2 * ENOUGH and len(self.may_score("validation")) >= FEWEST_TEXTS:
            splits = splits[-1:]
        held = {key: splits[at % len(splits)] for at, key in enumerate(sorted(sampled))}
        for index in self.rows_in("train", "validation"):
            self.splits[index] = held.get(self.keys[index], self.splits[index])

    def hold_out(self, splits: tuple[SplitName, ...], among: list[int] | None = None) -> None:
        training = self.rows_in("train") if among is None else among
        held = draws.hold_out(self.strata(training), splits)
        for index in training:
            self.splits[index] = held.get(self.keys[index], "train")

    def to_reserve(self, unbiased: Mapping[int, bool], by_group: bool) -> dict[int, int]:
        """The rows that a project reserves once it has enough labels, with their copies, and the key of each.

        Near copies go along only `by_group`, since groups change as a project grows and the reserve should not.
        """
        first: dict[int, tuple[int, bool]] = {}
        keys = self.keys if by_group else self.text_keys
        for key, row in zip(keys, self.rows, strict=True):
            if row.key and row.key in unbiased:
                first.setdefault(key, (row.key, unbiased[row.key]))
        texts = draws.reserve(first)
        return {index: key for index, key in enumerate(keys) if key in texts}

    def reserve(self, unbiased: Mapping[int, bool], relabelled: Relabelled, by_group: bool) -> set[int]:
        """Move the reserved texts that have a label to the test split, and return them."""
        if not unbiased:
            return set()
        edited = (relabelled.get(index, labels) for index, labels in enumerate(self.labels))
        labelled = {index: labels for index, labels in enumerate(edited) if labels is not None and self.splits[index]}
        if sum(self.origins[index] != "teacher" for index in labelled) < draws.RESERVE_FROM:
            return set()
        reserved = set()
        for index, key in self.to_reserve(unbiased, by_group).items():
            if index in labelled:
                self.labels[index], self.splits[index] = labelled[index], "test"
                reserved.add(self.text_keys[index])
                self.keys[index] = key ^ _RESERVED  # So that no later draw takes it with a near copy.
        return reserved

    def draw_tenths(self, splits: tuple[SplitName, ...]) -> None:
        labelled = self.rows_in("train")
        if len(labelled) < FOLDS_BELOW:
            # The sample is drawn by the same hash as the keys, so among the others its rows would share a fold.
            for is_drawn in (False, True):
                self.fold([index for index in labelled if (self.origins[index] == "random") == is_drawn])
        self.hold_out(splits)

    def draw_around_sample(self, drawn: list[int], relabelled: Relabelled) -> None:
        """Folds for the sample, however many other labels there are. A tenth of those is for validation."""
        self.relabel({index: relabelled[index] for index in drawn if index in relabelled})
        sampled = {self.keys[index] for index in drawn}
        others = [index for index in self.rows_in("train") if self.keys[index] not in sampled]
        self.fold(others if len(others) < FOLDS_BELOW else [])
        self.fold(drawn)
        if others and not self.rows_in("validation"):
            self.hold_out(("validation",), others)

    def fold(self, indices: list[int]) -> None:
        self.folds |= draws.assign_folds(self.strata(indices))

    def draw_shots(self, shots: int, multi_label: bool) -> None:
        candidates = {index: (self.text_keys[index], self.labels[index] or ()) for index in self.rows_in("train")}
        drawn = draws.draw_shots(candidates, shots, multi_label)
        taken = {self.keys[index] for index in drawn}
        self.assign(self.rows_in("validation"), None)
        for index in candidates:
            self.splits[index] = drawn.get(index, None if self.given or self.keys[index] in taken else "test")

    def thin_training(self, share: float) -> None:
        if share < 1:
            training = self.rows_in("train")
            unused = draws.beyond_share(self.strata(training), share)
            self.assign((index for index in training if self.keys[index] in unused), None)

    def thin_test(self, hide: int, keep: int | None) -> None:
        """Hide from one end of a shuffle and keep from the other, so that neither choice disturbs the other."""
        if not hide and keep is None:
            return
        keys = self.text_keys
        # The keys' high bits chose the test rows, so their low bits shuffle them.
        test = sorted(self.rows_in("test"), key=lambda index: (keys[index] & 0xFFFF_FFFF, keys[index]))
        if hide > len(test):
            cause = f"--hide-labels asks for {hide:,} test rows, and there are {len(test):,}."
            raise InputError("Too few test rows to hide", cause, "Hide fewer, or give more texts with --unlabelled.")
        hidden = {keys[index] for index in test[:hide]}
        scored = [index for index in test[hide:] if keys[index] not in hidden]
        self.assign(test, None)
        self.assign(test[:hide], "unlabelled")
        self.assign(scored[-keep:] if keep else scored, "test")

    def relabel(self, relabelled: Relabelled) -> None:
        """A labelled row keeps its split. A newly labelled one joins its copies, or else training."""
        if not relabelled:
            return
        placed = {self.keys[index]: self.splits[index] for index in self.rows_in(*_LABELLED)}
        for index, labels in relabelled.items():
            key = self.keys[index]
            self.labels[index] = labels
            if self.splits[index] and labels is None:
                self.splits[index] = "unlabelled"
            elif self.splits[index] == "unlabelled":
                self.splits[index] = placed.get(key, "train")
                # A teacher's rows never score, but held out they show how sure the model is of usual texts.
                if self.folds and self.origins[index] != "bulk":
                    self.folds.setdefault(key, key % draws.FOLDS)

    def thin_bulk(self) -> int:
        """Make most rows that were labelled in bulk unlabelled, once there are enough other labels, and count them.

        What one search finds is alike, and hundreds of those drown the usual texts of its label and of all the others.
        A label keeps as many as bring it to the mean size of those that were labelled one by one, and never very few.
        """
        in_bulk = [index for index in self.rows_in("train") if self.origins[index] == "bulk"]
        read = Counter(self.labels[index] for index in self.may_score(*_LABELLED))
        # Where nearly every text has a label, they are no longer a selection.
        is_selection = 9 * len(self.rows_in("unlabelled")) > len(self.rows_in(*_LABELLED))
        if not (in_bulk and is_selection) or read.total() < ENOUGH:
            return 0
        kept: dict[tuple[str, ...] | None, set[int]] = defaultdict(set)
        for index in sorted(in_bulk, key=self.text_keys.__getitem__):
            own = kept[labels := self.labels[index]]
            if len(own) < max(_FEWEST_IN_BULK, read.total() / len(read) - read[labels]):
                own.add(self.text_keys[index])
        spare = [index for index in in_bulk if self.text_keys[index] not in kept[self.labels[index]]]
        self.relabel(dict.fromkeys(spare))
        return len(spare)

    def give_each_label_a_training_row(self) -> list[str]:
        """Move one text for each label that training lacks, but never from a given test split. Returns the labels."""
        trained = {label for index in self.rows_in("train") for label in self.labels[index] or ()}
        spare = self.rows_in("validation") if self.given else self.rows_in("validation", "test")
        first: dict[str, int] = {}
        for index in spare:
            for label in self.labels[index] or ():
                if label not in trained:
                    first[label] = min(self.keys[index], first.get(label, self.keys[index]))
        moving = set(first.values())
        self.assign((index for index in spare if self.keys[index] in moving), "train")
        return sorted(first)

    def finish(self) -> list[Row]:
        # An unlabelled copy would put a text in two splits, and let a model train on what it is scored on.
        indices = self.rows_in(*_LABELLED)
        labelled, sizes = {self.text_keys[index] for index in indices}, Counter(self.keys[index] for index in indices)
        rows = []
        for index, (row, key, split) in enumerate(zip(self.rows, self.keys, self.splits, strict=True)):
            if split == "unlabelled":
                if self.text_keys[index] not in labelled:
                    rows.append(Row(row.text, None, row.id, row.line, split, key=row.key))
            elif split:
                labels, fold, origin = self.labels[index], self.folds.get(key), self.origins[index]
                # Each row of the sample was drawn by itself, whatever copies it has.
                group = key >> 11 if sizes[key] > 1 and origin != "random" else None
                rows.append(replace(row, labels=labels, split=split, fold=fold, origin=origin, group=group))
        return rows
