"""A project as DATA: its name, and its rows as a table."""

from pathlib import Path

from topotext.engine.files import data_home
from topotext.engine.projects.database import SUFFIX, read_rows
from topotext.engine.tables.table import Table


def is_project(source: str | Path) -> bool:
    return str(source).endswith(SUFFIX)


def projects_home() -> Path:
    return data_home() / "projects"


def project_paths() -> dict[str, Path]:
    """By name. A project whose making failed has left an empty file, and is none."""
    return {path.stem: path.resolve() for path in sorted(projects_home().glob(f"*{SUFFIX}")) if path.stat().st_size}


def short_source(source: str) -> str:
    """A project's name in place of its path, where the name would be understood."""
    name = Path(source).stem
    return name if project_paths().get(name) == Path(source) and not Path(name).exists() else source


def read_project(path: Path) -> Table:
    """The rows that it has now. A row's line is its number, which no other row ever gets."""
    layout, count, scan = read_rows(path)
    return Table(
        name=path.stem,
        columns=tuple(layout.columns),
        scan=scan,
        rows_at_most=count,
        text_columns=layout.text_columns,
        label_columns=(layout.label_column,),
        multi_label=layout.reading.multi_label,
        id_column=layout.id_column,
        ids_may_repeat=True,
        first_key=layout.first_key,
    )
