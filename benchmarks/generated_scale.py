"""GOWTopGCN's time and memory on generated corpora: python benchmarks/generated_scale.py 6000 60000 600000

Each document has 100 words: a third stop words, and the rest drawn by Zipf's law from 50,000 made-up words, some in
an order that depends on the label. The encoder is a tiny one with random weights, which reads 32 tokens. Every stage
runs one epoch, and every document is in the graph but for 1,000 more that validate. It measures cost, not accuracy.
"""

import argparse
import os
from itertools import islice, product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from commands import save, topotext

WORDS, LENGTH, LABELS, VALIDATION = 50_000, 100, 10, 1000
STOP_WORDS = ["the", "of", "and", "in", "to", "with", "was", "for"]
ONE_EPOCH = ("topic_epochs=1", "feature_epochs=1", "epochs=1", "max_tokens=32", "quantize=false")


def made_up_words() -> list[str]:
    syllables = ["".join(pair) for pair in product("bdfgkmprtvz", "aiou")]
    return ["".join(parts) + "k" for parts in islice(product(syllables, repeat=3), WORDS)]


def write_corpus(path: Path, documents: int) -> None:
    generator, words = np.random.default_rng(0), np.array(made_up_words() + STOP_WORDS, object)
    own_order = np.array([generator.permutation(WORDS) for _ in range(LABELS)])
    chances = 1 / np.arange(1, WORDS + 1)
    with path.open("w") as file:
        file.write("text,label,split\n")
        for start in range(0, documents + VALIDATION, 1000):
            labels, shape = generator.integers(LABELS, size=1000), (1000, LENGTH)
            ranks, kind = generator.choice(WORDS, shape, p=chances / chances.sum()), generator.random(shape)
            drawn = np.where(kind < 0.1, own_order[labels[:, None], ranks], ranks)
            drawn = np.where(kind > 2 / 3, WORDS + ranks % len(STOP_WORDS), drawn)
            split = "train" if start < documents else "validation"
            file.writelines(f"{' '.join(row)},kind {n},{split}\n" for row, n in zip(words[drawn], labels, strict=True))


def write_encoder(folder: Path) -> None:
    from transformers import BertConfig, BertModel, BertTokenizer

    words = ["[PAD]", "[UNK]", "[CLS]", "[SEP]", "[MASK]", *STOP_WORDS, *made_up_words()]
    BertTokenizer(vocab={word: number for number, word in enumerate(words)}).save_pretrained(folder)
    sizes = {"hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 1, "intermediate_size": 32}
    BertModel(BertConfig(vocab_size=len(words), **sizes)).save_pretrained(folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("documents", nargs="+", type=int, help="Multiples of 1,000.")
    figures = {}
    for documents in parser.parse_args().documents:
        with TemporaryDirectory() as folder:
            os.environ["TOPOTEXT_HOME"] = folder
            write_corpus(corpus := Path(folder, "generated.csv"), documents)
            write_encoder(encoder := Path(folder, "encoder"))
            settings = [part for setting in ONE_EPOCH for part in ("--set", setting)]
            run = topotext("train", corpus, "--model", "gowtopgcn", "--encoder", encoder, *settings)
        figures[documents] = {key: run[key] for key in ("seconds", "peak_memory")} | {"edges": run["details"]["edges"]}
        save("generated-scale", figures)


if __name__ == "__main__":
    main()
