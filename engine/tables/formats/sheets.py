"""The cells of a workbook's visible sheets, from calamine.

It allocates the whole rectangle around a sheet's cells, and aborts where it cannot. In xls, xlsb and ods the gaps
cannot be closed first, so this module reads those as a process of its own, with memory in proportion to the file.
"""

import pickle
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import IO, Any

from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from topotext.engine.errors import InputError
from topotext.engine.processes import worker_command

Sheet = tuple[list[list[Any]], list[tuple[tuple[int, int], tuple[int, int]]]]
"""Its rows from the first, and the corners of its merged cells."""

_LEAST_BYTES, _BYTES_A_BYTE = 300_000_000, 60


def read_sheets(source: IO[bytes]) -> dict[str, Sheet]:
    workbook = CalamineWorkbook.from_filelike(source)
    sheets = (
        workbook.get_sheet_by_name(each.name)
        for each in workbook.sheets_metadata
        if each.visible == SheetVisibleEnum.Visible and each.typ == SheetTypeEnum.WorkSheet
    )
    return {each.name: (each.to_python(skip_empty_area=False), each.merged_cell_ranges or []) for each in sheets}


def read_sheets_apart(path: Path, unpacked_size: int) -> dict[str, Sheet]:
    command = worker_command("tables.formats.sheets", str(path), str(_LEAST_BYTES + _BYTES_A_BYTE * unpacked_size))
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True)
    if not done.returncode:
        return pickle.loads(done.stdout)
    if "memory" not in (said := done.stderr.decode(errors="replace").strip()).lower():
        raise CalamineError(said.rpartition("Error: ")[2].partition("\n")[0])
    cause = f"A sheet of {path.name} spans far more cells than it fills, as where a stray one is far from the rest."
    raise InputError("Sheet too large", cause, "Delete that cell, or save the sheet as xlsx or CSV.")


def _main(path: str, most_bytes: str) -> None:
    if sys.platform != "win32":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with suppress(ValueError, OSError):  # There is a lower limit already.
            resource.setrlimit(resource.RLIMIT_DATA, (int(most_bytes), int(most_bytes)))
    with Path(path).open("rb") as file:
        pickle.dump(read_sheets(file), sys.stdout.buffer)


if __name__ == "__main__":
    _main(*sys.argv[1:])
