from topotext.engine.projects.adding import add_files
from topotext.engine.projects.edits import LabelEdits
from topotext.engine.projects.lookup import project_path
from topotext.engine.projects.stored_values import read_values, write_values
from topotext.engine.settings import ReadOptions


def test_values_follow_renames_outlive_undo_and_come_with_their_file(home, tmp_path):
    (file := tmp_path / "week.csv").write_text("text,label\nmy parcel is late,post\nrefund me,billing\n")
    source = str(file)
    assert read_values(source) == {}
    write_values(source, {"precision": 0.9, "rule": ("post", "parcel")})
    (edits := LabelEdits(source)).rename("billing", "money")
    edits.undo()
    edits.rename("post", "delivery")
    add_files(project := project_path("desk"), [source], ReadOptions())
    write_values(str(project), {"precision": None})
    add_files(project, [source], ReadOptions())
    values = read_values(str(project))
    assert {name: each.value for name, each in values.items()} == {"precision": None, "rule": ["post", "parcel"]}
    assert (values["rule"].renamed("post"), values["rule"].renamed("billing")) == ("delivery", "billing")
