"""same_bytes.py CASE FOLDER WAY...: a case's model gives the same bytes however it is compiled.

Each way is a string of flags. The first must pass the case. Its outputs for the first data set then
become the expected ones, which every way must equal three times in a row.
"""

import shutil
import subprocess
import sys
from pathlib import Path

case, folder, ways = Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3:]
model = next(case.glob("model.*"))
data = folder / "test_data_set_0"
shutil.rmtree(folder, ignore_errors=True)
data.mkdir(parents=True)
(folder / model.name).symlink_to(model)
inputs = [shutil.copy(path, data) for path in sorted(case.glob("test_data_set_0/input_*.pb"))]


def pantile(*arguments, way):
    print(way, flush=True)
    subprocess.run(["pantile", *arguments, *way.split()], check=True)


pantile("test", case, way=ways[0])
pantile("run", model, "--input", *inputs, "--output-dir", data, way=ways[0])
for way in ways[1:]:
    pantile("test", folder, "--rtol=0", "--atol=0", "--repeat=3", way=way)
