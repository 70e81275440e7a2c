"""missing.py FOUND < RELEASED: both hold lines of `topic: words`. Fails on a word that has gone."""

import sys
from collections import defaultdict
from pathlib import Path


def words_by_topic(text):
    words = defaultdict(set)
    for line in filter(None, text.splitlines()):
        topic, rest = line.split(": ", 1)
        words[topic].update(rest.split())
    return words


found = words_by_topic(Path(sys.argv[1]).read_text())
gone = {topic: words - found[topic] for topic, words in words_by_topic(sys.stdin.read()).items()}
lines = [f"{topic}: {' '.join(sorted(words))}" for topic, words in gone.items() if words]
sys.exit("\n".join(lines) or None)
