import pytest

from topotext.engine.errors import as_topotext_error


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
