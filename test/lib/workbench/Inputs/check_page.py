"""check_page.py PAGE LAYERS: checks a report's markup and that its sums are right.

Prints its headings, its verdict and the rows of its tables.
"""

import sys
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

TAGS = """html meta title style script h1 h2 p b code svg text line rect circle
div table thead tbody tfoot tr th td button"""


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.counts, self.tag, self.prints = Counter(), None, False
        self.tables = []

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split(), tag
        for name, value in attributes:
            assert name not in ("src", "href") and not name.startswith("on"), name
            assert (
                name not in ("x", "y", "cx", "cy", "width", "height") or 0 <= float(value) <= 1000
            )
        self.counts[tag] += 1
        self.tag = tag
        self.prints = tag == "h2" or (tag, attributes) == ("b", [("class", "bad")])
        if tag == "table":
            self.tables.append([])
        elif tag == "tr":
            self.tables[-1].append([])
        elif tag in ("th", "td"):
            self.tables[-1][-1].append("")

    def handle_endtag(self, tag):
        self.tag = None
        for row in self.tables[-1][1:] if tag == "table" else []:
            print("row:", " | ".join(row))

    def handle_data(self, data):
        if self.prints:
            print(data)
        self.prints = False
        if self.tag in ("td", "button"):
            self.tables[-1][-1][-1] += data.strip()


def number(text):
    return int(text.replace(",", ""))


def records(table):
    return [dict(zip(table[0], row, strict=True)) for row in table[1:]]


page = Page()
page.feed(Path(sys.argv[1]).read_text(encoding="utf-8"))
assert min(page.counts["tr"], page.counts["rect"]) > int(sys.argv[2]), page.counts
assert page.counts["script"] == 1 and page.counts["button"] == page.counts["th"], page.counts

operators, flash, layers = map(records, page.tables)
for operator in operators:
    own = [layer for layer in layers if operator["operator"] in (layer["operator"], "total")]
    assert number(operator["layers"]) == len(own), operator
    for column in page.tables[0][0][2:5]:
        assert number(operator[column]) == sum(number(layer[column]) for layer in own), operator
assert sum(number(part["bytes"]) for part in flash[:-1]) == number(flash[-1]["bytes"]), flash
