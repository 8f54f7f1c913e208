"""Puts a suite's output into the docs, between `<!-- bench NAME -->` and `<!-- end -->`."""

import io
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager, redirect_stdout

from .cache import ROOT

TABLES = ROOT / "docs" / "benchmarks.md"
PAGES = (TABLES, ROOT / "docs" / "performance.md", ROOT / "README.md")


def slot(name: str) -> re.Pattern[str]:
    return re.compile(f"(?<=<!-- bench {name} -->\n).*?(?=<!-- end -->)", re.DOTALL)


def fill(name: str, text: str) -> None:
    for page in PAGES:
        # After an empty slot, a second match would run on to the end of the next.
        filled, count = slot(name).subn(lambda _: f"\n{text}", page.read_text(), count=1)
        if count:
            page.write_text(filled)


@contextmanager
def into_docs(name: str) -> Iterator[None]:
    """Print as usual and, unless there is an error, also write the suite's slot of the tables."""
    output = io.StringIO()
    try:
        with redirect_stdout(output):
            yield
    finally:
        sys.stdout.write(output.getvalue())
    if not slot(name).search(TABLES.read_text()):
        with TABLES.open("a") as page:
            page.write(f"\n<!-- bench {name} -->\n<!-- end -->\n")
    fill(name, output.getvalue())
