"""One family of errors, each with a title, a cause and what to do next."""

import os
import re

_FORMAT_PACKAGES = {
    "python_calamine": ("Reading a spreadsheet", "python-calamine"),
    "xlsxwriter": ("Writing xlsx", "xlsxwriter"),
    "pyarrow": ("Reading Parquet", "pyarrow"),
    "yaml": ("Reading YAML", "pyyaml"),
}


class TopotextError(Exception):
    """Something went wrong that a person can act on. The command line exits with `exit_code`."""

    exit_code = 1

    def __init__(self, title: str, cause: str, advice: str = "") -> None:
        super().__init__(title, cause, advice)
        self.title = title
        self.cause = cause
        self.advice = advice

    def __str__(self) -> str:
        return f"{self.title}: {self.cause} {self.advice}".rstrip()


class InputError(TopotextError, ValueError):
    """The file, option or setting that was given is wrong."""

    exit_code = 2


class DownloadError(TopotextError):
    """Something that is needed could not be fetched."""


def is_out_of_memory(error: BaseException) -> bool:
    """Whether a device is full. torch has a class for that on CUDA, and raises a plain `RuntimeError` on MPS."""
    return type(error).__name__ == "OutOfMemoryError" or (
        isinstance(error, RuntimeError) and "out of memory" in str(error)
    )


def as_os_error(error: BaseException) -> OSError | None:
    """The system's own error, also from libraries in Rust, such as safetensors, which only quote its number."""
    if number := re.search(r"\(os error (\d+)\)", str(error)):
        return OSError(int(number[1]), os.strerror(int(number[1])))
    return error if isinstance(error, OSError) and error.strerror else None


def as_topotext_error(error: BaseException) -> TopotextError:
    """Any exception in the form that people are shown."""
    if isinstance(error, TopotextError):
        return error
    if system := as_os_error(error):
        where = f" ({system.filename})" if system.filename else ""
        advice = "Check the free space and permissions there, or set TOPOTEXT_HOME to another folder."
        return TopotextError("Cannot read or write a file", f"{system.strerror}{where}.", advice)
    if is_out_of_memory(error):
        advice = "Lower batch_size or max_tokens, or use --device cpu."
        return TopotextError("Out of memory", "The job does not fit in the device's memory.", advice)
    if isinstance(error, ModuleNotFoundError):
        return _not_installed(error.name or "a package")
    if isinstance(error, MemoryError):
        return TopotextError("Out of memory", "The job does not fit in memory.", "Try fewer rows or a smaller model.")
    return TopotextError("Unexpected error", f"{type(error).__name__}: {error}", "Run it with --debug for details.")


def _not_installed(module: str) -> TopotextError:
    if module in ("httpx2", "openai", "typesafe_sdk"):
        cause = f"Asking a language model needs {module}, which is not installed."
        return TopotextError("Needs another package", cause, "Install topotext's teacher extra: see docs/teacher.md.")
    if known := _FORMAT_PACKAGES.get(module.partition(".")[0]):
        task, package = known
        advice = f"Use CSV or JSON Lines instead, or run pip install {package}."
        return TopotextError("Needs another package", f"{task} needs {package}, which is not installed.", advice)
    advice = (
        "Install topotext with all of its dependencies. The light environment only answers, from an export of a run "
        "that needs no torch. If an earlier topotext made this run, train it again with the default and export that."
    )
    return TopotextError("Needs the full install", f"This needs {module}, which is not installed.", advice)
