"""Trains and scores one peer, in the peers' own environment: python peer.py NAME SPLIT.json RESULT.json

With `-` for the result, it answers each line of its input with the CPU seconds of one pass over the test texts.
"""

import json
import math
import resource
import sys
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import redirect_stdout
from pathlib import Path

import psutil

Predict = Callable[[list[str]], Sequence[int]]
PAIRS_A_TEXT = 40
TIMES: dict[str, float] = {}


def setfit(
    texts: list[str], labels: list[int], encoder: str, seed: int, training_rows: list[int], steps: int = -1, **_: object
) -> Predict:
    """The recipe of SetFit's own benchmark: 20 pair iterations, one epoch, batch 16, 2e-5, a logistic head.

    The encoder is tuned on the training rows. The head is then fitted on the validation rows as well. `steps` cuts the
    tuning short, for timing. The steps are all alike, so the times that it reports are scaled to the whole epoch.
    """
    from datasets import Dataset
    from setfit import SetFitModel, Trainer, TrainingArguments

    model = SetFitModel.from_pretrained(encoder, device="cpu")
    arguments = TrainingArguments(
        output_dir=tempfile.mkdtemp(),
        num_iterations=PAIRS_A_TEXT // 2,
        num_epochs=1,
        max_steps=steps,
        batch_size=16,
        body_learning_rate=2e-5,
        seed=seed,
        save_strategy="no",
        report_to="none",
    )
    rows = Dataset.from_dict({"text": texts, "label": labels}).select(training_rows)
    trainer, began = Trainer(model=model, args=arguments, train_dataset=rows), time.process_time()
    trainer.train_embeddings(rows["text"][:], rows["label"][:], args=arguments)
    every_step = math.ceil(len(rows) * PAIRS_A_TEXT / arguments.embedding_batch_size)
    seconds, taken = time.process_time() - began, min(steps, every_step) if steps > 0 else every_step
    TIMES.update(steps=every_step, steps_timed=taken, tuning_seconds=seconds * every_step / taken)
    TIMES["seconds_skipped"] = TIMES["tuning_seconds"] - seconds
    model.fit(texts, labels, num_epochs=1)
    return lambda new: model.predict(new).tolist()


def fasttext(texts: list[str], labels: list[int], encoder: str, seed: int, **_: object) -> Predict:
    """No pretrained vectors. Its default five epochs learn nothing from a few hundred texts, so it gets a hundred."""
    import fasttext

    def line(text: str) -> str:
        return " ".join(text.lower().split())

    with tempfile.NamedTemporaryFile("w", encoding="utf-8") as file:
        file.writelines(f"__label__{label} {line(text)}\n" for text, label in zip(texts, labels, strict=True))
        file.flush()
        # Each thread initialises a tenth of its table, so with fewer than ten it can meet a NaN.
        model = fasttext.train_supervised(file.name, epoch=100, lr=0.5, seed=seed, thread=10, verbose=0)
    return lambda new: [int(own[0].removeprefix("__label__")) for own in model.predict(list(map(line, new)))[0]]


def model2vec(
    texts: list[str], labels: list[int], encoder: str, seed: int, fit: dict | None = None, **_: object
) -> Predict:
    """Its classifier with its defaults, on a static model distilled once from the same encoder."""
    from model2vec import StaticModel
    from model2vec.train import StaticModelForClassification

    static = StaticModel.from_pretrained(_distilled(encoder))
    model = StaticModelForClassification.from_static_model(model=static)
    pipeline = model.fit(texts, list(map(str, labels)), random_seed=seed, device="cpu", **fit or {}).to_pipeline()
    return lambda new: list(map(int, pipeline.predict(new)))


def _distilled(encoder: str) -> Path:
    folder = Path(sys.prefix, "distilled", encoder.replace("/", "--"))
    if not folder.exists():
        from model2vec.distill import distill

        distill(encoder, device="cpu").save_pretrained(folder)
    return folder


def main() -> None:
    name, split_file, result_file = sys.argv[1:]
    split = json.loads(Path(split_file).read_text(encoding="utf-8"))
    if name == "prepare":  # Users download a static model, so distilling one is not part of its time.
        _distilled(split["encoder"])
        return
    train = {"setfit": setfit, "fasttext": fasttext, "model2vec": model2vec}[name]
    with redirect_stdout(sys.stderr):
        predict = train(**split)
    if result_file == "-":
        for _ in sys.stdin:
            began = time.process_time()
            predict(split["test_texts"])
            print(time.process_time() - began, flush=True)
        return
    trained = time.time()
    memory = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    began = time.process_time()
    guesses = predict(split["test_texts"])
    result = {
        **TIMES,
        "texts_a_cpu_second": len(guesses) / (time.process_time() - began),
        "guesses": guesses,
        "train_seconds": trained - psutil.Process().create_time() + TIMES.get("seconds_skipped", 0),
        "texts_a_second": len(guesses) / (time.time() - trained),
        "peak_memory": memory,
    }
    Path(result_file).write_text(json.dumps(result))


if __name__ == "__main__":
    main()
