import json
import shutil

from tests.conftest import themed_rows


def test_it_follows_its_teacher_and_then_needs_neither_it_nor_the_encoder(topotext, trained, tiny_encoder, tmp_path):
    encoder = shutil.copytree(tiny_encoder, tmp_path / "encoder")
    teacher, unlabelled = trained(encoder=str(encoder)), tmp_path / "more.txt"
    unlabelled.write_text("".join(f"{text}\n" for text, _ in themed_rows(80, seed=5)))
    outcome = topotext(
        "distill", "tickets", "--student", "transformer", "--set", "layers=1", "--unlabelled", unlabelled, "--json"
    )
    report = json.loads(outcome.out)
    assert (report["network"], report["details"]["layers"], report["fallback"]["texts"]) == ("transformer", 1, 25)
    assert report["agreement"] > 0.8
    shutil.rmtree(encoder)
    shutil.rmtree(teacher.path)
    lines = topotext(
        "predict", report["name"], "my parcel is late and the courier", "zqvk xjwp", "--json"
    ).out.splitlines()
    known, nonsense = map(json.loads, lines)
    assert (known["label"], nonsense["reason"]) == ("delivery", "unfamiliar")
    assert topotext("inspect", "parcel courier late", "--run", report["name"]).code == 0
