"""What a run of survey size asks of a cluster, from dry runs."""

import re

CONFIG = {"simulations": {"big": {"generate": {"particles": 2048, "redshift": 0}}}}
PREDICTED = "results/emulation/big/predicted.hdf5"


def planned(run_workflow, folder, n_nodes):
    site = f"mpi_nodes={n_nodes}", f"mpi_ranks={64 * n_nodes}", "solver_threads=16"
    arguments = PREDICTED, "--dry-run", "--default-resources", *site, "node_memory_gb=128"
    return run_workflow(folder, CONFIG, *arguments, check=False).stdout


def test_too_few_nodes_are_refused_with_the_number_that_fits(run_workflow, tmp_path):
    needed = int(re.search(r"Use (\d+) such nodes", planned(run_workflow, tmp_path, 2))[1])
    assert 64 < needed * 128e9 / 2048**3 < 120

    job = planned(run_workflow, tmp_path, needed).partition("rule simulate_box:")[2]
    asked = {key: int(value) for key, value in re.findall(r"(\w+)=(\d+)\b", job)}
    assert (asked["nodes"], asked["tasks"], asked["cpus_per_task"]) == (needed, 4 * needed, 16)
    assert 64 * 2048**3 / needed < 64 * asked["mem_mb_per_cpu"] * 2**20 < 128e9
    assert 10 < asked["runtime"] < 600
