"""The code blocks of the README and the docs."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]

NEEDS_FRAMEWORK = re.compile(r"^(import|from) (torch|pyspark)", re.MULTILINE)


def quotes(page, message):
    """Whether one of the page's text blocks is this message."""
    return message.strip() + "\n" in code_blocks(page, "text")


def code_blocks(page, language):
    text = (ROOT / page).read_text("utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
