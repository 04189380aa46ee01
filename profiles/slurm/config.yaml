# Your site's settings. All of them stand in this one block.
default-resources:
  # slurm_account: my-account
  # slurm_partition: my-partition
  # How one MPI world is started across nodes. This line suits the bundled MPICH, which at times
  # hangs under srun with its default transport (UCX) or with shared memory.
  mpi_launcher: "env MPIR_CVAR_CH4_NETMOD=ofi MPIR_CVAR_NOLOCAL=1 srun --mpi=pmi2 --kill-on-bad-exit"
  mpi_nodes: 2 # nodes of each MPI job
  mpi_ranks: 4 # its ranks over all nodes, at least 2
  solver_threads: 2 # threads in each rank of the solver, which has that many times fewer ranks
  max_runtime: 1440 # minutes; the partition's limit, which no request will pass

executor: slurm
jobs: 50
local-cores: 2 # plots and the report run where Snakemake does
retries: 1 # with twice the memory and time
latency-wait: 20 # seconds for a file to appear on a network file system
slurm-status-command: squeue # with sacct, a cancelled job hangs the run
slurm-init-seconds-before-status-checks: 3
seconds-between-status-checks: 3 # grows by 10 whenever nothing has finished
