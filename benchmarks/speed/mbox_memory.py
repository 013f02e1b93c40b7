"""Peak memory of `data check` on a large mbox: python -m benchmarks.speed.mbox_memory [--megabytes 200]

The messages are made of the sample's texts. An `inbox` has them as plain text and HTML, with a quoted thread, and a
file attached to every tenth. `text` has only the plain text, so that nearly every byte of it is a text to audit.
"""

import argparse
import base64
import json
import os
import random
import subprocess
from itertools import count
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.commands import TOPOTEXT, save
from topotext.engine.tables.datasets import load_dataset

HEADERS = """From user{number}@example.org Sat Mar  1 09:10:00 2025
From: User {number} <user{number}@example.org>
To: help@example.org
Date: Sat, 01 Mar 2025 09:10:00 +0000
Message-ID: <{number}@example.org>
Subject: {subject}
MIME-Version: 1.0
"""
PLAIN = "Content-Type: text/plain; charset=utf-8\n\n{}\n"
HTML = "Content-Type: text/html; charset=utf-8\n\n<html><body>{}</body></html>\n"
FILE = "Content-Type: application/pdf\nContent-Disposition: attachment\nContent-Transfer-Encoding: base64\n\n{}"


def multipart(kind: str, *parts: str) -> str:
    inner = "".join(f"--{kind}\n{part}" for part in parts)
    return f"Content-Type: multipart/{kind}; boundary={kind}\n\n{inner}--{kind}--\n"


def message(shape: str, number: int, texts: list[str], generator: random.Random) -> str:
    lines = ["Hello,", *generator.sample(texts, 4), f"It’s order {number}.", "Thanks,", f"User {number}"]
    lines += [f"> {text}" for text in generator.sample(texts, generator.randrange(40))]
    body = PLAIN.format("\n".join(lines))
    if shape == "inbox":
        body = multipart("alternative", body, HTML.format("\n".join(f'<p dir="ltr">{line}</p>' for line in lines)))
        if number % 10 == 0:
            attached = base64.encodebytes(generator.randbytes(generator.randrange(100_000))).decode()
            body = multipart("mixed", body, FILE.format(attached))
    return HEADERS.format(number=number, subject=generator.choice(texts)[:50]) + body + "\n"


def measure(shape: str, size: int, texts: list[str]) -> dict[str, float]:
    generator, numbers = random.Random(0), count()
    with TemporaryDirectory() as folder:
        with (path := Path(folder, "inbox.mbox")).open("wb") as file:
            while file.tell() < size:
                file.write(message(shape, next(numbers), texts, generator).encode())
        with (printed := Path(folder, "check.json")).open("w") as out:
            command = subprocess.Popen([*TOPOTEXT, "data", "check", path, "--json"], stdout=out)
            _, status, usage = os.wait4(command.pid, 0)
        if status or (rows := json.loads(printed.read_text())["rows"]) != next(numbers):
            raise SystemExit(f"data check did not read every message of {shape}")
    seconds = usage.ru_utime + usage.ru_stime
    return {"bytes": size, "messages": rows, "cpu_seconds": seconds, "peak_memory": usage.ru_maxrss * 1024}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--megabytes", type=int, default=200)
    size = parser.parse_args().megabytes * 10**6
    texts = [" ".join(row.text.split()) for row in load_dataset("sample").rows]
    save("mbox-memory", {shape: measure(shape, size, texts) for shape in ("inbox", "text")})


if __name__ == "__main__":
    main()
