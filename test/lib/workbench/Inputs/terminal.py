"""terminal.py COLUMNS [--until TEXT] COMMAND...: runs the command on a terminal of that width.

Prints each state of the progress line as "progress: ...", and then what the screen shows at the
end. With --until, the file `seen` is made as soon as the progress line has shown TEXT.
"""

import os
import pty
import sys
import termios
from pathlib import Path

ERASE = "\r\033[K"

columns, *command = sys.argv[1:]
awaited = None
if command[0] == "--until":
    _, awaited, *command = command

child, terminal = pty.fork()
if child == 0:
    termios.tcsetwinsize(0, (24, int(columns)))
    os.execvpe(command[0], command, os.environ | {"TERM": "xterm"})

received = b""
while True:
    try:
        received += os.read(terminal, 4096)
    except OSError:  # how Linux says that the other side has closed
        break
    if awaited and awaited.encode() in received:
        Path("seen").touch()

lines = [line.split(ERASE) for line in received.decode().split("\r\n")]
for states in lines:
    assert max(map(len, states)) <= int(columns) or ": note: " in states[-1], states
    for state in filter(None, states[:-1]):
        print("progress:", state)
assert lines[-1][-1] == "", "the last line was not erased"
for states in lines[:-1]:
    print("screen:", states[-1])
sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
