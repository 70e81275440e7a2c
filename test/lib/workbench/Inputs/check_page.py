"""check_page.py PAGE LAYERS: checks a report's markup, and prints its headings and its verdict."""

import sys
from collections import Counter
from html.parser import HTMLParser
from pathlib import Path

TAGS = "html meta title style h1 h2 p b code svg text line rect circle div table tr th td"


class Page(HTMLParser):
    counts, prints = Counter(), False

    def handle_starttag(self, tag, attributes):
        assert tag in TAGS.split(), tag
        for name, value in attributes:
            assert name not in ("src", "href") and not name.startswith("on"), name
            assert (
                name not in ("x", "y", "cx", "cy", "width", "height") or 0 <= float(value) <= 1000
            )
        self.counts[tag] += 1
        self.prints = tag == "h2" or (tag, attributes) == ("b", [("class", "bad")])

    def handle_data(self, data):
        if self.prints:
            print(data)
        self.prints = False


page = Page()
page.feed(Path(sys.argv[1]).read_text(encoding="utf-8"))
assert min(page.counts["tr"], page.counts["rect"]) > int(sys.argv[2]), page.counts
