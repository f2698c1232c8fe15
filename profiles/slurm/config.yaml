# ethosplat run --profile slurm
# Each rule's memory, time and GPU request is in resources.yaml. To name a partition or account,
# copy this folder and add, for instance:
#   default-resources: {slurm_partition: normal, slurm_account: mylab}
executor: slurm
jobs: 200
local-cores: 2
# The login node cannot see what the compute nodes have.
config: [device=cpu]
retries: 3
slurm-requeue: true
latency-wait: 60
# Jobs of a few seconds share a submission.
groups: [screen=screen, behavior=results, score=results, pictures=results]
group-components: [screen=2, results=2]
# The most that one submission asks for. Snakemake joins more jobs after each checkpoint, and without
# this would give each a core, which no node might have.
cores: 2
