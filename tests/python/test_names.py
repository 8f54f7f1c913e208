"""Column names in every script, against Python's own Unicode data."""

import re
import sys
import unicodedata

import numpy as np
import pytest

import ffnn

# Those of Unicode 3.2 whose properties have stood since, so that any Python will do.
CHARACTERS = [
    character
    for character in map(chr, range(1, sys.maxunicode + 1))
    if unicodedata.ucd_3_2_0.category(character) == unicodedata.category(character)
    and unicodedata.category(character) not in ("Cn", "Co", "Cs")
    and not unicodedata.name(character, "").startswith(("CJK UNIFIED", "HANGUL SYLLABLE"))
]


def assert_binds(names, header):
    model = ffnn.Builder().input(len(names)).activation("identity").build().with_columns(names)
    row = dict(reversed([(name, float(i)) for i, name in enumerate(header)]))
    assert np.array_equal(model(row)[0], np.arange(len(names)))


def test_names_that_skl2onnx_changed_are_found():
    header = [f"{i}{character}." for i, character in enumerate(CHARACTERS)]
    assert_binds(["_" + re.sub(r"[^\w+]", "_", name) for name in header], header)


@pytest.mark.parametrize("change", [str.lower, str.upper])
def test_case_is_forgiven(change):
    known = set(CHARACTERS) - {"\N{LATIN SMALL LETTER DOTLESS I}"}
    letters = [c for c in CHARACTERS if change(c) in known and c in known and change(c) != c]
    assert len(letters) > 700
    assert_binds(*([f"{i} {f(c)}" for i, c in enumerate(letters)] for f in (str, change)))


def test_outer_spaces_are_forgiven():
    spaces = [character for character in CHARACTERS if character.isspace()]
    names = [f"a {i}" for i in range(len(spaces))]
    assert_binds(names, [f"{s}{name}{s}{s}" for s, name in zip(spaces, names, strict=True)])
