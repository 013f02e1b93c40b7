import errno
import os

import pytest

from topotext.engine.errors import TopotextError, as_topotext_error
from topotext.engine.tables.writers import writing


@pytest.mark.parametrize(
    ("module", "advice"),
    [
        ("python_calamine", "Use CSV or JSON Lines instead, or run pip install python-calamine."),
        ("pyarrow.parquet", "pip install pyarrow"),
        ("torch", "If an earlier topotext made this run, train it again"),
    ],
)
def test_a_missing_package_gets_the_advice_that_applies_to_it(module, advice):
    assert advice in as_topotext_error(ModuleNotFoundError(name=module)).advice


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_full_disk_names_the_file_that_was_asked_for(tmp_path, monkeypatch, name):
    def full(_):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(TopotextError, match=f"{name} cannot be written"), writing(tmp_path / name, ["text"]) as write:
        write(["a"])
    assert list(tmp_path.iterdir()) == []
