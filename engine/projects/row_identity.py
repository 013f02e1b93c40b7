"""Which of a file's rows a project has already.

A row is a known one where the text and every other cell that both have agree, and two people would not write them
alike. A cell may differ only where the file as a whole shows that it holds the same rows as before: by ids that come
with the same texts or, with no ids, by texts that nobody would write twice. A common text needs an id that holds, a
cell such as a time, or its place among known rows. Each known row is matched once at most, and whatever is in doubt is
a new row.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import islice
from typing import Literal, NamedTuple

from topotext.engine.projects.project_rows import Cells, ProjectRows, Removed, Stored, text_hash
from topotext.engine.projects.row_matching import IdEvidence, is_long, is_same_text
from topotext.engine.projects.row_order import Alignment
from topotext.engine.tables.cells import cell_text
from topotext.engine.tables.contents import is_worded

_MOST_COMPARED = 100
_FEWEST_ANCHORS, _MANY_ANCHORS = 2, 5

Outcome = Literal["new", "known", "corrected", "removed", "same id", "same text"]
"""The last two are new rows that have only that in common with a known one."""
_Content = tuple[int | None, ...]


class Recognised(NamedTuple):
    outcomes: list[Outcome]
    numbers: list[int]
    """For each row, that of the known one, or 0."""
    newest_file: int
    """The latest file that first brought one of these rows. This one is at least as new."""
    changing_columns: list[str]
    """Those in which rows with no id were allowed to differ."""


class _Known(NamedTuple):
    number: int
    file: int
    hashes: dict[str, int]
    cells: Cells | None
    """None for a row that was removed."""


class _Anchor(NamedTuple):
    """A text that the file and the project each have once."""

    number: int
    is_long: bool
    same: frozenset[str]
    different: frozenset[str]


class _Copies:
    """The known rows that have one main text."""

    def __init__(self, forms: list[_Known]) -> None:
        self.forms = forms
        self.by_number: dict[int, list[_Known]] = defaultdict(list)
        for form in forms:
            self.by_number[form.number].append(form)
        self._groups: dict[tuple[str, ...], dict[_Content, list[_Known]]] = {}
        self._agreeing: dict[tuple[tuple[str, ...], _Content], dict[int, _Known]] = {}

    def agreeing(self, hashes: Mapping[str, int], columns: tuple[str, ...]) -> dict[int, _Known]:
        """By number, those that agree in these columns. An empty cell agrees with any, since a column may be new."""
        wanted = tuple(map(hashes.get, columns))
        if (found := self._agreeing.get((columns, wanted))) is not None:
            return found
        if (groups := self._groups.get(columns)) is None:
            groups = self._groups[columns] = defaultdict(list)
            for form in self.forms:
                groups[tuple(map(form.hashes.get, columns))].append(form)
        found = self._agreeing[columns, wanted] = {
            form.number: form
            for content in (wanted, *islice(groups, _MOST_COMPARED))
            if all(ours == theirs or None in (ours, theirs) for ours, theirs in zip(content, wanted, strict=True))
            for form in groups.get(content, ())
        }
        return found


class Recogniser:
    """For one file, before any of it is stored.

    `values` has the first values of each of its columns, by the project's names. `label_hash` is equal for two
    cells that mean the same labels.
    """

    def __init__(
        self, stored: ProjectRows, values: Mapping[str, Sequence[str]], label_hash: Callable[[object], int]
    ) -> None:
        self._stored, self._layout, self._values, self._label_hash = stored, stored.layout, values, label_hash
        self._text_columns = tuple({self._layout.main_column, *self._layout.text_columns})
        others = (name for name in values if name not in (*self._text_columns, self._layout.id_column))
        self._telling = [name for name in others if _tells_rows_apart(values[name])]
        self._proving = [name for name in self._telling if "@" not in values[name][0]]
        """The same address is only the same person."""
        self._every_column = (*values, self._layout.label_column)
        self._many_copies: dict[int, _Copies] = {}
        self._taken: set[int] = set()
        self._ids: dict[int, IdEvidence] = defaultdict(IdEvidence)
        """By the file that first brought the known rows, since two files may each number their own."""
        self._ids_collide = False
        self._anchors: dict[int, _Anchor | None] = {}
        self._column_sets: dict[frozenset[str], frozenset[str]] = {}
        self._long_texts = self._newest_file = 0

    def recognise(self, scan: Callable[[], Iterable[Cells]], came_before: bool) -> Recognised:
        """The rows that need no evidence are matched first, while the evidence on the others is gathered.

        `came_before` says that this very file has been added, so that it has no new rows.
        """
        outcomes, numbers = self._match_exact(scan())
        changing = self._match_on_evidence(scan(), outcomes, numbers, came_before) if "same text" in outcomes else set()
        return Recognised(outcomes, numbers, self._newest_file, [name for name in self._values if name in changing])

    def _match_exact(self, rows: Iterable[Cells]) -> tuple[list[Outcome], list[int]]:
        outcomes: list[Outcome] = []
        numbers: list[int] = []
        by_text_alone: dict[int, int] = {}
        for cells in rows:
            text = self._stored.main_text(cells)
            copies, same_id = self._copies(text), self._with_id(cells)
            hashes = self._hashes(cells, None) if copies.forms else {}
            self._weigh_ids(cells, hashes, copies, same_id)
            is_anchor, known = self._note_anchor(text, hashes, copies), None
            if copies.forms:
                agreeing = copies.agreeing(hashes, self._every_column)
                if not (known := self._proven(agreeing, hashes)) and is_anchor and is_long(text):
                    if known := self._first_free(agreeing):
                        by_text_alone[known.number] = len(outcomes)
                elif (index := by_text_alone.pop(copies.forms[0].number, None)) is not None:  # It is a common text.
                    self._taken.remove(numbers[index])
                    outcomes[index], numbers[index] = "same text", 0
            outcomes.append(self._take(known) if known else "same text" if copies.forms or same_id else "new")
            numbers.append(known.number if known else 0)
        return outcomes, numbers

    def _match_on_evidence(
        self, rows: Iterable[Cells], outcomes: list[Outcome], numbers: list[int], came_before: bool
    ) -> set[str]:
        """Returns the columns in which rows with no id differed from the known ones that they are."""
        self._ids_collide = not all(each.holds for each in self._ids.values())
        stable = self._stable_columns(len(outcomes))
        # Corrections need more evidence than one small file may give, so all whose ids hold count together.
        corrects = sum((each for each in self._ids.values() if each.holds), IdEvidence()).allows_corrections
        are_long = [each.is_long for each in self._anchors.values() if each]
        short_texts_are_rare = 2 * sum(are_long) <= len(are_long)
        changing: set[str] = set()
        exact: dict[int, dict[int, _Known]] = {}
        alike: dict[int, dict[int, _Known]] = {}
        for index, cells in enumerate(rows):
            if outcomes[index] != "same text":
                continue
            text, hashes = self._stored.main_text(cells), self._hashes(cells, None)
            copies, same_id = self._copies(text), self._with_id(cells)
            free = [each for each in same_id if each.number not in self._taken]
            known = self._same_by_id(free, text, hashes, copies)
            free = [each for each in free if self._id_holds(each) and each.number not in copies.by_number]
            agreeing = {} if known else copies.agreeing(hashes, stable or self._every_column)
            if agreeing and stable:
                anchor = self._anchors.get(copies.forms[0].number)
                is_rare = anchor and (anchor.is_long or short_texts_are_rare)
                if known := self._first_free(agreeing) if is_rare else self._proven(agreeing, hashes):
                    changing.update(name for name in self._values if _differ(known.hashes, hashes, name))
            if known:
                outcomes[index] = self._take(known)
            elif corrects and len(free) == 1 and (not free[0].cells or self._is_version(cells, free[0].cells)):
                outcomes[index] = self._take(known := free[0], "corrected")
            elif any(each.cells and not self._has_same_text(each, hashes, copies) for each in same_id):
                outcomes[index] = "same id"
            elif not any(each.cells for each in copies.forms):
                outcomes[index] = "new"
            if known:
                numbers[index] = known.number
            elif agreeing:
                alike[index], exact[index] = agreeing, copies.agreeing(hashes, self._every_column)
        if alike:
            alignment = Alignment(numbers, alike)
            alignment.match_neighbours(max(self._stored.count(), 1))
            if stable:
                alignment.match_moved(exact)
            for candidates in (exact, alike) if came_before else ():
                alignment.match_any(candidates)
            for index, its in alike.items():
                if numbers[index]:
                    outcomes[index] = self._take(its[numbers[index]])
                    if numbers[index] not in exact[index]:
                        changing.update(self._values.keys() - stable)
        return changing

    def _first_free(self, agreeing: dict[int, _Known]) -> _Known | None:
        return next((each for each in agreeing.values() if each.number not in self._taken), None)

    def _proven(self, agreeing: dict[int, _Known], hashes: dict[str, int]) -> _Known | None:
        """One that has the same cell in a column that tells rows apart."""
        for known in islice(agreeing.values(), _MOST_COMPARED if self._proving else 0):
            if known.number not in self._taken and self._shares_proof(known, hashes):
                return known
        return None

    def _shares_proof(self, known: _Known, hashes: dict[str, int]) -> bool:
        return any(hashes.get(name, -1) == known.hashes.get(name) for name in self._proving)

    def _take(self, known: _Known, outcome: Outcome = "known") -> Outcome:
        self._taken.add(known.number)
        self._newest_file = max(self._newest_file, known.file)
        return outcome if known.cells is not None else "removed"

    # The evidence of ids

    def _weigh_ids(self, cells: Cells, hashes: dict[str, int], copies: _Copies, same_id: list[_Known]) -> None:
        for file in {each.file for each in same_id}:
            its = [each for each in same_id if each.file == file]
            if any(self._has_same_text(each, hashes, copies) for each in its):
                self._ids[file].add_same(self._stored.main_text(cells), len(copies.by_number))
            elif known := next((each.cells for each in its if each.cells), None):
                self._ids[file].add_other(self._stored.main_text(known), self._stored.main_text(cells))

    def _same_by_id(self, same_id: list[_Known], text: str, hashes: dict[str, int], copies: _Copies) -> _Known | None:
        """Where some ids collide, an id and a common text may meet by chance, so it takes more."""
        found = [each for each in same_id if self._has_same_text(each, hashes, copies)]
        for known in found:
            if any(self._shares_proof(form, hashes) for form in copies.by_number[known.number]):
                return known
        if self._ids_collide and not (is_long(text) and len(copies.by_number) == 1):
            found = [
                each for each in found if copies.by_number[each.number][-1].hashes.keys().isdisjoint(self._proving)
            ]
        return next(filter(self._id_holds, found), None)

    def _id_holds(self, known: _Known) -> bool:
        evidence = self._ids[known.file]
        return evidence.holds and (evidence.support >= 1 or not self._ids_collide)

    def _has_same_text(self, known: _Known, hashes: dict[str, int], copies: _Copies) -> bool:
        forms = copies.by_number.get(known.number, ())
        return any(not any(_differ(form.hashes, hashes, name) for name in self._text_columns) for form in forms)

    def _is_version(self, cells: Cells, known: Cells) -> bool:
        shared = [name for name in self._text_columns if name in cells and name in known]
        return all(is_same_text(cell_text(cells[name]), cell_text(known[name])) for name in shared) and (
            bool(shared) or cells.keys().isdisjoint(self._text_columns)
        )

    # The evidence of texts

    def _note_anchor(self, text: str, hashes: dict[str, int], copies: _Copies) -> bool:
        """Whether the project has the text once, and the file so far too. Rows that have ids go by those."""
        self._long_texts += is_long(text) and len(copies.by_number) <= 1
        if len(copies.by_number) == 1:
            known, id_column = copies.forms[-1], self._layout.id_column
            shared = frozenset(name for name in self._values if name in hashes and name in known.hashes)
            different = frozenset(name for name in shared if hashes[name] != known.hashes[name])
            if id_column not in shared or (id_column in different and self._layout.id_was_guessed):
                same, different = (self._column_sets.setdefault(each, each) for each in (shared - different, different))
                is_repeated = known.number in self._anchors
                self._anchors[known.number] = (
                    None if is_repeated else _Anchor(known.number, is_long(text), same, different)
                )
                return not is_repeated
            return id_column not in different
        return False

    def _stable_columns(self, rows: int) -> tuple[str, ...]:
        """Those that stay the same across the file. None where nothing shows that it holds the same rows as before."""
        anchors = [each for each in self._anchors.values() if each]
        anchors = [each for each in anchors if each.is_long] or anchors
        # What was taken for an id, and never comes with the same texts, only counts the rows of each export.
        only_counts = self._layout.id_was_guessed and self._ids and not any(each.holds for each in self._ids.values())
        compared = {name for each in anchors for name in each.same | each.different}
        telling = [name for name in self._telling if name in compared]
        agreeing = {name: [each.number for each in anchors if name in each.same] for name in telling}
        holding = [name for name in telling if 2 * len(agreeing[name]) > len(anchors)]
        is_proof = any(name in self._proving for name in holding)
        if not (is_proof or ((holding or not telling) and self._are_most_rows(anchors, rows))):
            return ()
        if holding:  # A text that recurs by chance is of a row outside the stretch that was exported again.
            numbers = max((agreeing[name] for name in holding), key=len)
            first, last = min(numbers), max(numbers)
            anchors = [each for each in anchors if first <= each.number <= last]
        changing = {name for each in anchors for name in each.different}.difference(self._text_columns)
        changing -= set() if only_counts else {self._layout.id_column}
        return tuple(name for name in self._values if name not in changing)

    def _are_most_rows(self, anchors: list[_Anchor], rows: int) -> bool:
        """Of the file, of the project, or of a stretch of it."""
        if len(anchors) < (_FEWEST_ANCHORS if anchors and anchors[0].is_long else _MANY_ANCHORS):
            return False
        numbers = [each.number for each in anchors]
        stretch = max(numbers) - min(numbers) + 1 if len(anchors) >= _MANY_ANCHORS else rows
        share_alike = self._long_texts / rows if anchors[0].is_long else 1
        return 2 * len(anchors) > share_alike * min(rows, stretch, self._stored.count())

    # Looking up

    def _copies(self, text: str) -> _Copies:
        if not (copies := self._many_copies.get(key := text_hash(text))):
            found = self._known([*self._stored.with_text(text), *self._stored.removed_with_text(text)])
            copies = _Copies(sorted(found, key=lambda each: each.number))
            if len(copies.by_number) > 1:
                self._many_copies[key] = copies
        return copies

    def _with_id(self, cells: Cells) -> list[_Known]:
        """They need no hashes, which those that have the text get as its copies."""
        if not (row_id := self._stored.id_of(cells)):
            return []
        rows, removed = (
            self._stored.with_id(row_id, _MOST_COMPARED),
            self._stored.removed_with_id(row_id, _MOST_COMPARED),
        )
        gone = {each.number: _Known(each.number, each.file, {}, None) for each in removed}
        return [*(_Known(each.number, each.file, {}, each.cells) for each in rows), *gone.values()]

    def _known(self, found: Iterable[Stored | Removed]) -> list[_Known]:
        return [
            _Known(each.number, each.file, each.hashes, None)
            if isinstance(each, Removed)
            else _Known(each.number, each.file, self._hashes(each.cells, each.id), each.cells)
            for each in found
        ]

    def _hashes(self, cells: Cells, row_id: str | None) -> dict[str, int]:
        hashes, label = self._stored.hashes(cells, row_id), self._layout.label_column
        return hashes | {label: self._label_hash(cells[label])} if label in cells else hashes


def _differ(one: Mapping[str, int], other: Mapping[str, int], column: str) -> bool:
    return column in one and column in other and one[column] != other[column]


def _tells_rows_apart(values: Sequence[str]) -> bool:
    """As times, addresses and order numbers do: two rows do not share one by chance."""
    is_varied = len(values) > 1 and 10 * len(set(values)) >= 9 * len(values)
    return is_varied and sum(map(len, values)) >= 4 * len(values) and not is_worded(values)
