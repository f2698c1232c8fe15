# ethosplat run --profile slurm-gpu
# Each rule's memory, time and GPU request is in ../slurm/resources.yaml. To name partitions,
# copy this folder and add, for instance:
#   default-resources: {slurm_partition: normal, slurm_account: mylab}
#   set-resources: {masks: {slurm_partition: gpu}, splat: {slurm_partition: gpu}}
executor: slurm
jobs: 32
local-cores: 2
# The login node cannot see what the compute nodes have.
config: [device=cuda]
retries: 3
slurm-requeue: true
latency-wait: 60
# Jobs of a few seconds share a submission.
groups: [screen=screen, behavior=results, score=results, pictures=results]
group-components: [screen=2, results=2]
# The most that one submission asks for. Snakemake joins more jobs after each checkpoint, and without
# this would give each a core, which no node might have.
cores: 8
