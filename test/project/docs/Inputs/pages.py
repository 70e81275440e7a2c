"""The manual's pages, and the two parts of one: its prose and its fenced blocks."""

import re
from pathlib import Path

ROOT = Path(__file__).resolve().parents[4]
FENCED = re.compile(r"^```\w*\n(.*?)^```$", re.M | re.S)


def all_pages():
    return sorted([*ROOT.glob("*.md"), *(ROOT / "docs").rglob("*.md")])


def prose(text):
    return FENCED.sub("", text)


def is_transcript(block):
    return block.startswith("$ ")
