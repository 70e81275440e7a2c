"""sort_in_browser.py PAGE: goes through a report's headings with Tab, and presses Enter and Space.

Checks and prints each column's order. Chromium is driven through a pipe, and resolves no names.
"""

import json
import os
import subprocess
import sys
from pathlib import Path

FLAGS = """--headless --no-sandbox --disable-gpu --no-first-run --disable-background-networking
--disable-component-update --remote-debugging-pipe --user-data-dir=browser"""
FOCUSED_COLUMN = """(heading => [heading.textContent.trim(), heading.ariaSort, heading.className,
  Array.from(heading.closest('table').tBodies[0].rows,
             row => row.cells[heading.cellIndex].textContent.trim())
])(document.activeElement.parentNode)"""

# Chromium reads descriptor 3 and writes descriptor 4.
browser = subprocess.Popen(
    ["sh", "-c", 'exec chromium "$@" 3<&0 4>&1 </dev/null >/dev/null 2>&1', "sh", *FLAGS.split()]
    + ["--host-resolver-rules=MAP * ~NOTFOUND", "about:blank"],
    stdin=subprocess.PIPE,
    stdout=subprocess.PIPE,
    bufsize=0,
)
session, pending = {}, b""


def receive():
    global pending
    while b"\0" not in pending:
        more = os.read(browser.stdout.fileno(), 1 << 16)
        assert more, "the browser ended"
        pending += more
    message, pending = pending.split(b"\0", 1)
    message = json.loads(message)
    assert message.get("method") != "Page.javascriptDialogOpening", "a name ran as a script"
    return message


def call(method, **params):
    request = {"id": 1, "method": method, "params": params} | session
    browser.stdin.write(json.dumps(request).encode() + b"\0")
    while "id" not in (message := receive()):
        pass
    return message["result"]


def evaluate(expression):
    return call("Runtime.evaluate", expression=expression, returnByValue=True)["result"]["value"]


def press(key, code, text=""):
    call("Input.dispatchKeyEvent", type="keyDown", key=key, windowsVirtualKeyCode=code, text=text)
    call("Input.dispatchKeyEvent", type="keyUp", key=key, windowsVirtualKeyCode=code)


def check_order():
    name, direction, is_text, cells = evaluate(FOCUSED_COLUMN)
    print(f"{name} {direction}:", " | ".join(cells))
    if not is_text:
        numbers = [float(cell.replace(",", "").rstrip("%")) for cell in cells]
        assert numbers == sorted(numbers, reverse=direction == "descending"), name
    return direction


try:
    target = call("Target.createTarget", url="about:blank")
    session = call("Target.attachToTarget", flatten=True, **target)
    call("Page.enable")
    call("Page.navigate", url=Path(sys.argv[1]).resolve().as_uri())
    while not evaluate("location.protocol == 'file:' && document.readyState == 'complete'"):
        pass
    for _ in range(evaluate("document.querySelectorAll('th').length")):
        press("Tab", 9)
        while evaluate("document.activeElement.matches('svg, svg *, div')"):
            press("Tab", 9)
        press("Enter", 13, "\r")
        first = check_order()
        press(" ", 32, " ")
        assert {first, check_order()} == {"ascending", "descending"}
finally:
    browser.terminate()
    browser.wait()
