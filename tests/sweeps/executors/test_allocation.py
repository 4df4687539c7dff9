"""What is read from Slurm's variables and options. `make test-slurm` runs a real one."""

import os

import pytest

from sweeps.cluster.slurm.submitting import batch_script
from sweeps.executors import allocation
from sweeps.executors.ray_tune.on_slurm import node_options
from sweeps.ledger.home import Home


@pytest.fixture
def slurm(monkeypatch):
    def set_variables(**values):
        variables = {f"SLURM_{name}": str(x) for name, x in values.items()}
        monkeypatch.setattr(os, "environ", variables | {"SLURMD_NODENAME": "n1"})

    return set_variables


@pytest.mark.parametrize(
    "memory", [{"MEM_PER_NODE": 800}, {"MEM_PER_CPU": 200}, {"MEM_PER_GPU": 400}]
)
def test_ray_gets_what_was_granted_and_trials_see_no_tasks(slurm, memory):
    slurm(JOB_ID=1, CPUS_ON_NODE=4, GPUS_ON_NODE=2, NTASKS=4, **memory)
    grant = allocation.Grant.here()
    options = node_options(grant)
    assert (options["num_cpus"], options["num_gpus"]) == (4, 2)
    assert options["memory"] + options["object_store_memory"] == 800 << 20
    assert grant.variables() == {"SLURM_NTASKS": None, "SLURM_GPUS_ON_NODE": None}


@pytest.mark.parametrize(
    ("step", "is_here"), [({}, False), ({"STEP_ID": 0}, True), ({"STEP_ID": 2**32 - 6}, False)]
)
def test_only_a_step_of_the_users_narrows_a_job_to_its_nodes(slurm, step, is_here):
    slurm(JOB_ID=1, JOB_NUM_NODES=2, STEP_NUM_NODES=1, **step)
    assert allocation.is_all_here() == is_here


@pytest.mark.parametrize(
    ("options", "seconds"),
    [
        ("--time=1", 10),
        ("-t 20", 120),
        ("-t20:30", 123),
        ("--time 0:30:00", 180),
        ("-t 1-0", 300),
        ("-N2", 60),
    ],
)
def test_the_job_is_warned_a_tenth_of_its_time_before_the_end(tmp_path, options, seconds):
    script = batch_script(Home(tmp_path).sweep("50% $(x)"), options.split())
    assert f"--signal=B:USR1@{seconds}\n" in script
    assert '/50%% $(x)/slurm/log.txt"\n' in script and f" '50% $(x)' {seconds} >>'" in script
