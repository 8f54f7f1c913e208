"""Print unicode_tables.inc, from this Python's Unicode data."""

import sys
import unicodedata
from collections.abc import Callable, Iterable

CODES = range(sys.maxunicode + 1)


def ranges(has_property: Callable[[str], bool]) -> list[str]:
    found: list[list[int]] = []
    for code in CODES:
        if not has_property(chr(code)):
            continue
        if found and found[-1][1] == code - 1:
            found[-1][1] = code
        else:
            found.append([code, code])
    return [f"{{{first:#x}, {last:#x}}}" for first, last in found]


def fold(character: str) -> str:
    """Always one character, so a sharp s stays as it is, and a dotted capital I becomes i."""
    folded = character.casefold()
    return folded if len(folded) == 1 else character.lower()[0]


def folds() -> list[str]:
    found: list[tuple[int, int, int, int]] = []
    for code in CODES:
        if not (shift := ord(fold(chr(code))) - code):
            continue
        first, last, step, earlier_shift = found[-1] if found else (0, 0, 0, 0)
        if shift == earlier_shift and code - last in ((1, 2) if first == last else (step,)):
            found[-1] = (first, code, code - last, shift)
        else:
            found.append((code, code, 1, shift))
    return [f"{{{{{a:#x}, {b:#x}}}, {step}, {shift}}}" for a, b, step, shift in found]


def print_table(declaration: str, entries: Iterable[str]) -> None:
    lines = ["   "]
    for entry in entries:
        if len(lines[-1]) + len(entry) > 98:
            lines.append("   ")
        lines[-1] += f" {entry},"
    print(f"\nstatic const {declaration}[] = {{", *lines, "};", sep="\n")


if __name__ == "__main__":
    print(f"/* Written by make_unicode_tables.py, from Unicode {unicodedata.unidata_version}. */")
    print_table("range spaces", ranges(str.isspace))
    print_table("range alphanumerics", ranges(str.isalnum))
    print_table("fold folds", folds())
