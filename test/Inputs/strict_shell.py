"""The format of every test: lit's RUN lines, in a Bash where no failure goes unheeded.

lit's own shells look at the last status of a line alone. `a; b` then hides a, and a loop hides
every round but its last. Here any command that fails ends the test.

A long test may have lines `ROUNDS: WORDS`. It becomes one test for each word, as Bash expands
them, with the word as %round. That lets lit spread the rounds over cores, and take a slice of them.
"""

import re
import subprocess
from pathlib import Path

from lit import Test, TestRunner
from lit.formats.base import FileBasedTest

PREAMBLE = """
set -o errexit -o pipefail
shopt -s inherit_errexit expand_aliases
# errexit overlooks a failure before &&, and one after !.
heed() { return $?; }
alias done='heed; done'
# The trace gets a descriptor of its own, to stay out of what a test redirects.
exec {BASH_XTRACEFD}>&2
set -o xtrace
"""

# Bash turns errexit off in a loop or group whose status is tested.
TESTED_COMPOUND = re.compile(r";\s*(done|})[^;]*(&&|\|\|)")


class Round(Test.Test):
    def __init__(self, whole, word):
        *folder, file = whole.path_in_suite
        name = file + "@" + re.sub(r"[^\w.]+", "-", word)
        super().__init__(whole.suite, (*folder, name), whole.config)
        self.source, self.word = whole.getSourcePath(), word

    def getSourcePath(self):
        return self.source


def rounds_of(test, text):
    lines = re.findall(r"^# ROUNDS:(.*)", text, re.MULTILINE)
    words = " ".join(TestRunner.applySubstitutions(lines, test.config.substitutions))
    command = ["bash", "-c", f"printf '%s\\n' {words}"]
    printed = subprocess.run(command, capture_output=True, text=True, check=True).stdout
    return [Round(test, word) for word in printed.splitlines() if word]


class StrictShell(FileBasedTest):
    def getTestsForPath(self, suite, path, lit_config, config):
        long = lit_config.params.get("long")
        for test in super().getTestsForPath(suite, path, lit_config, config):
            text = Path(test.getSourcePath()).read_text(errors="replace")
            if long == "only" and not re.search(r"REQUIRES:.*\blong\b", text):
                continue
            yield from (rounds_of(test, text) if long else []) or [test]

    def execute(self, test, lit_config):
        if test.config.unsupported:
            return Test.Result(Test.UNSUPPORTED, "Test is unsupported")
        lines = TestRunner.parseIntegratedTestScript(test)
        if isinstance(lines, Test.Result):
            return lines
        output_folder, base = TestRunner.getTempPaths(test)
        substitutions = [("%round", test.word)] if isinstance(test, Round) else []
        substitutions += TestRunner.getDefaultSubstitutions(test, output_folder, base)
        features = dict.fromkeys(test.config.available_features, True)

        script = PREAMBLE
        for line in TestRunner.applySubstitutions(lines, substitutions, features):
            where, command = re.fullmatch(TestRunner.kPdbgRegex, line).groups()
            if TESTED_COMPOUND.search(command):
                return Test.Result(Test.UNRESOLVED, f"{where}: && or || after a loop or a group")
            script += f": '{where}'\n{command}\nheed\n"
        Path(output_folder).mkdir(parents=True, exist_ok=True)
        Path(f"{base}.script").write_text(script)
        result = subprocess.run(
            ["bash", f"{base}.script"],
            cwd=Path(output_folder).parent,
            env=test.config.environment,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
        )
        code = Test.FAIL if result.returncode else Test.PASS
        return Test.Result(code, f"{result.stdout}\nExit status: {result.returncode}")
