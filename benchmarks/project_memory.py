"""The memory of sweeps on a project's own data: frozen weights, and a dataset that is streamed.

    QUESTIONS=/path/to/trec.csv python benchmarks/project_memory.py

Each sweep is one pack. The figure is the peak of all its processes together.
"""

import os
import tempfile
from pathlib import Path

from processes import REGSWEEP, measure

FINETUNE = Path(__file__).resolve().parents[1] / "examples" / "finetune" / "sweep.yaml"
FEATURES = 4096

STREAM = f"""
import os, torch

class Noise(torch.utils.data.Dataset):
    def __init__(self, count, first):
        self.count, self.first = count, first

    def __len__(self):
        return self.count

    def __getitem__(self, index):
        x = torch.randn({FEATURES}, generator=torch.Generator().manual_seed(self.first + index))
        return x, int(x[0] > 0)

def load():
    rows = int(os.environ["ROWS"])
    return dict(train=Noise(rows, 2000), validation=Noise(1000, 0), test=Noise(1000, 1000))
"""
STREAM_SWEEP = """
data: {source: stream.py:load, task: classification, classes: 2}
params: {width: 16, batch_size: 256, max_epochs: 1, lr: [0.001, 0.003]}
compare: false
"""


def gigabytes(file: Path, *sets: str) -> float:
    return measure([REGSWEEP, "run", str(file), *(f"--set={text}" for text in sets)]).gigabytes


def main() -> None:
    for members in (1, 8):
        rates = [round(1e-4 * (n + 1), 4) for n in range(members)]
        sets = ["compare=false", "params.mixout=0", "params.max_epochs=1"]
        peak = gigabytes(FINETUNE, *sets, f"params.lr={rates}", "resources.pack_size=8")
        print(f"MiniLM, a pack of {members}: {peak:.2f} GB", flush=True)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "stream.py").write_text(STREAM)
        (file := Path(folder, "stream.yaml")).write_text(STREAM_SWEEP)
        for rows in (30_000, 300_000):
            os.environ["ROWS"] = str(rows)
            size = 4 * FEATURES * rows / 1e9
            print(f"A stream of {size:.1f} GB: {gigabytes(file):.2f} GB", flush=True)


if __name__ == "__main__":
    main()
