import os

# As in a worker, whose products take other routes than those of several threads. Torch and NumPy
# read this when they are imported.
os.environ["OMP_NUM_THREADS"] = "1"
# The examples would otherwise read the file that this names, in place of the tests' own.
os.environ.pop("QUESTIONS", None)

# `make test-fast` leaves these out, since they start Ray or MLflow, or take several seconds.
NOT_FAST = [
    "end_to_end",
    "regmodels/models/test_embedding.py",
    "regmodels/regularizers/test_contract.py",
    "regmodels/tasks/test_contract.py",
    "regmodels/test_gpu.py",
    "regmodels/test_package.py",
    "regmodels/test_streams.py",
    "regmodels/training/test_captured.py",
    "regmodels/training/test_packs.py",
    "sweeps/backends/function/test_command.py",
    "sweeps/backends/function/test_function.py",
    "sweeps/backends/function/test_long_runs.py",
    "sweeps/backends/function/test_predictions.py",
    "sweeps/backends/function/test_read_off.py",
    "sweeps/backends/function/test_scores.py",
    "sweeps/backends/networks/learners/test_in_a_sweep.py",
    "sweeps/backends/networks/test_any_targets.py",
    "sweeps/backends/networks/test_project.py",
    "sweeps/backends/networks/test_project_mistakes.py",
    "sweeps/backends/networks/test_targets.py",
    "sweeps/cli",
    "sweeps/cluster",
    "sweeps/data/reading/test_formats.py",
    "sweeps/data/test_meanings.py",
    "sweeps/data/test_new_rows.py",
    "sweeps/driver/test_budget.py",
    "sweeps/driver/test_second_day.py",
    "sweeps/driver/test_shared_search.py",
    "sweeps/driver/test_stale_results.py",
    "sweeps/driver/test_stored_sweeps.py",
    "sweeps/executors",
    "sweeps/ledger/test_ledger.py",
    "sweeps/ledger/test_payloads.py",
    "sweeps/model/test_carrying.py",
    "sweeps/model/test_onnx.py",
    "sweeps/model/test_torch_export.py",
    "sweeps/report/test_decision.py",
    "sweeps/search/test_waves.py",
    "sweeps/stages/test_comparison.py",
    "sweeps/stages/test_contract.py",
    "sweeps/system/test_ray_internals.py",
    "sweeps/tracking",
    "sweeps/usercode/test_fingerprints.py",
    "sweeps/usercode/test_isolation.py",
]


def pytest_addoption(parser):
    parser.addoption("--fast", action="store_true", help="leave out the files in NOT_FAST")


def pytest_ignore_collect(collection_path, config):
    left_out = [config.rootpath / "tests" / name for name in NOT_FAST]
    if config.getoption("fast") and collection_path in left_out:
        return True
    return None
