import json
import os
import subprocess
import sys

import pytest

from sweeps.api.in_process import run_in_process
from tests.small_sweeps import write_sweep

SCRIPT = """
import json, sys, torch
from sweeps.api.in_process import run_in_process

before = torch.get_num_threads()
trials = run_in_process(sys.argv[1], sys.argv[2]).to_dict()["trials"]
loaded = sorted({"ray", "mlflow"} & set(sys.modules))
has_denormals = torch.tensor(1e-40).item() > 0
print(json.dumps([trials, loaded, torch.get_num_threads() == before, has_denormals]))
"""


@pytest.mark.slow
def test_it_needs_no_ray_or_mlflow_and_neither_takes_nor_changes_the_callers_threads(tmp_path):
    file = write_sweep(tmp_path, data="digits", params={"max_epochs": 3, "dropout": "auto"})
    threaded = {name: x for name, x in os.environ.items() if name != "OMP_NUM_THREADS"}
    command = [sys.executable, "-c", SCRIPT, file, tmp_path / "threaded"]
    trials, *rest = json.loads(subprocess.check_output(command, env=threaded))
    assert trials == run_in_process(file, tmp_path / "home").to_dict()["trials"]
    assert rest == [[], True, True]


def test_a_finished_sweep_is_returned_as_it_is_and_a_larger_budget_extends_it(tmp_path):
    file, home = write_sweep(tmp_path), tmp_path / "home"
    first = run_in_process(file, home).to_dict()
    assert run_in_process(file, home).to_dict() == first
    more = run_in_process(file, home, overrides=["search.trials=5"]).to_dict()
    assert more["trials"][:9] == first["trials"] and len(more["trials"]) == 15
