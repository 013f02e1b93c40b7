import shutil
import subprocess
import sys
from pathlib import Path

SCRIPT = """
import sys
sys.modules.update(dict.fromkeys(["torch", "transformers", "textual", "sklearn", "scipy", "pyarrow", "pandas"]))
from topotext.app.cli.main import command_line
predict = lambda *arguments: command_line(["predict"])(["predict", "run", *arguments], standalone_mode=False)
predict("my parcel is late")
heavy = {"topotext.engine.inference.file_prediction", "topotext.engine.workers", "rich.progress"}
assert not heavy & sys.modules.keys()
predict("--file", "new.csv", "--out", "out.csv")
"""


def test_predict_needs_no_library_that_trains_or_draws(tmp_path):
    shutil.copytree(Path(__file__).parents[2] / "fixtures" / "format-1" / "runs" / "tfidf", tmp_path / "run")
    (tmp_path / "new.csv").write_text("id,text\n1,refund my invoice\n")
    done = subprocess.run([sys.executable, "-c", SCRIPT], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    assert done.stdout.startswith("delivery")
    assert "refund my invoice,billing" in (tmp_path / "out.csv").read_text()
