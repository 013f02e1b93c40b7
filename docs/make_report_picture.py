"""Redraw images/report.png from the sample: python docs/make_report_picture.py. It needs Chromium."""

import os
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

PICTURE = Path(__file__).resolve().parent / "images" / "report.png"
QUIET = ("gpu", "quic", "background-networking", "component-update", "sync")


def main() -> None:
    with TemporaryDirectory() as folder:
        page = Path(folder, "report.html")
        for arguments in (
            ["train", "sample", "--name", "tickets"],
            ["runs", "threshold", "tickets", "--precision", "0.95"],
            ["runs", "report", "tickets", page],
        ):
            command = [sys.executable, "-m", "topotext.app.cli.main", *arguments]
            subprocess.run(command, env=os.environ | {"TOPOTEXT_HOME": folder}, check=True)
        flags = ["--headless", "--no-first-run", "--hide-scrollbars", *(f"--disable-{name}" for name in QUIET)]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        flags += [f"--user-data-dir={folder}/browser", "--window-size=900,840", f"--screenshot={PICTURE}"]
        subprocess.run(["chromium", *flags, page.as_uri()], check=True)


if __name__ == "__main__":
    main()
