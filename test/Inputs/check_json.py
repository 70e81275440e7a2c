"""check_json.py FILE CONDITION...: Python conditions on the keys of one strict JSON object."""

import json
import sys
from pathlib import Path


def reject(constant):
    raise ValueError(f"{constant} is not JSON")


text = Path(sys.argv[1]).read_text(encoding="utf-8")
keys = json.loads(text, parse_constant=reject)
for condition in sys.argv[2:]:
    if not eval(condition, dict(keys)):
        sys.exit(f"false: {condition}\n{text}")
