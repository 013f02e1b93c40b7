import csv

import pytest


@pytest.fixture
def file(tmp_path):
    """`file(name, content)` writes text, bytes or rows of CSV, and gives the path as a string."""

    def file(name, content, encoding="utf-8"):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, list):
            with path.open("w", newline="", encoding=encoding) as opened:
                csv.writer(opened).writerows(content)
        else:
            path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return str(path)

    return file
