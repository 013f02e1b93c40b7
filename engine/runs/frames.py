"""`map.jsonl`: where a training put its validation texts, epoch by epoch."""

from contextlib import suppress

import msgspec

from topotext.engine.records.maps import Frame
from topotext.engine.runs.folder import MAP, Run


def append_frame(run: Run, frame: Frame) -> None:
    with run.file(MAP).open("ab") as file:
        file.write(b"\n" + msgspec.json.encode(frame) + b"\n")  # A killed writer may have left half a line.


class Frames:
    """Follows the file as it grows. A run that has no such file has no frames."""

    def __init__(self, run: Run, rows: int) -> None:
        """`rows` is how many the run has."""
        self.run, self._rows = run, rows
        self._position = 0
        self._by_stage: dict[tuple[str, str], list[Frame]] = {}

    def of(self, fit: str, stage: str) -> list[Frame]:
        """In the order of their epochs."""
        return self._by_stage.get((fit, stage), [])

    def update(self) -> bool:
        """Take in the whole lines that the file has gained, and say whether there were any."""
        try:
            with self.run.file(MAP).open("rb") as file:
                file.seek(self._position)
                whole = b"".join(file.read().rpartition(b"\n")[:2])
        except FileNotFoundError:
            return False
        self._position += len(whole)
        for line in whole.splitlines():
            with suppress(ValueError):
                self._add(msgspec.json.decode(line, type=Frame))
        return bool(whole)

    def _add(self, frame: Frame) -> None:
        """A resumed training repeats the epochs after its checkpoint."""
        size, branches = len(frame.rows), frame.branches.values()
        is_whole = size and branches and all(len(each.points) == size for each in branches)
        if is_whole and 0 <= min(frame.rows) <= max(frame.rows) < self._rows:
            earlier = [each for each in self.of(frame.fit, frame.stage) if each.epoch < frame.epoch]
            self._by_stage[frame.fit, frame.stage] = [*earlier, frame]
