import pytest
import typer

from topotext.app.cli.options import with_reading_flags
from topotext.engine.settings import ReadOptions

EVERY_OPTION = ReadOptions(
    text_column=("subject", "-body"),
    label_column=("wheel", "bell"),
    label_separator=" / ",
    id_column="null",
    encoding="cp1252",
    empty_list="unlabelled",
    multi_label=True,
    parent_column="team",
)


@pytest.mark.parametrize(
    "options", [ReadOptions(), ReadOptions(label_column="queue"), ReadOptions(label_column=""), EVERY_OPTION]
)
def test_printed_flags_give_a_command_the_same_options(options):
    cli, got = typer.Typer(), []

    @cli.command()
    @with_reading_flags
    def command(data: str, reading: ReadOptions):
        got.append((data, reading))

    cli([*options.flags(), "a.csv"], standalone_mode=False)
    assert got == [("a.csv", options)]


def test_predict_takes_the_flags_that_train_took(topotext, trained, tmp_path):
    path = tmp_path / "new.csv"
    path.write_text("message,note\nrefund my invoice,ask the billing team\n")
    flags = "--parent-column", "note", "--multi-label", "--empty-list", "none"
    outcome = topotext("predict", trained(model="tfidf").path, "--file", path, *flags)
    assert outcome.code == 0, outcome.err
    assert outcome.out.endswith("\trefund my invoice\n")
