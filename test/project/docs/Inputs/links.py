"""links.py [FILE...]: fails on a link, an anchor or a path of the manual that leads nowhere.

A page's links count from the page. In any file, a path that starts with docs/ counts from the top
of the checkout, and in a page so does one into the sources. Without arguments, all are read.
"""

import os
import re
import sys
from pathlib import Path

from pages import ROOT, all_pages, prose

SOURCE_FOLDERS = [".ci", "docs", "include", "lib", "runtime", "targets", "test", "tools"]
LINK = re.compile(r"\]\((?![a-z]+:)([^)\s]+)\)")
DOCS_PATH = re.compile(r"(?<![\w.-])docs/[\w./-]*\w(?:#[\w-]+)?")
# Those with a wildcard or a word in capitals stand for many, and are passed over.
SOURCE_PATH = re.compile(
    r"(?<![\w./-])(?:include|lib|runtime|targets|test|tools)/[a-z](?:[a-z\d_./-]|Inputs)*(?=[`\s])"
)
# Other folders of that name: on the web, and the one of these tests.
OTHER_DOCS = re.compile(r"https?://\S*|project/docs/\S*")


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page.read_text()), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def exists(reference, folder, own_page):
    path, _, anchor = reference.partition("#")
    target = folder / path if path else own_page
    return target.exists() and (not anchor or (target.is_file() and anchor in anchors(target)))


def broken_references(file):
    text = file.read_text(errors="replace")
    paths = DOCS_PATH.findall(OTHER_DOCS.sub("", text))
    links = []
    if file.suffix == ".md":
        paths += SOURCE_PATH.findall(text)
        links = LINK.findall(re.sub(r"`[^`\n]*`", "", prose(text)))
    broken = {path for path in paths if not exists(path, ROOT, file)}
    broken |= {link for link in links if not exists(link, file.parent, file)}
    return sorted(broken)


def all_files():
    sources = {path for folder in SOURCE_FOLDERS for path in (ROOT / folder).rglob("*")}
    files = sources | {ROOT / "CMakeLists.txt", *all_pages()}
    return sorted(path for path in files if path.is_file() and path.suffix != ".pyc")


faults = [
    f"{os.path.relpath(file)}: there is no {reference}"
    for file in [Path(name) for name in sys.argv[1:]] or all_files()
    for reference in broken_references(file)
]
sys.exit("\n".join(faults) or None)
