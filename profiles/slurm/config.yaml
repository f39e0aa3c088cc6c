# `snakemake --workflow-profile profiles/slurm`, after `pip install snakemake-executor-plugin-slurm`.
# The study and the raw data must be on a file system that the nodes share.
executor: slurm
jobs: 16
# Each stage is split into `shards` jobs of `threads` workers. Results depend on neither.
config: [shards=8, threads=4]
# Name your partition and account here, unless your site's profile does.
# default-resources: {slurm_partition: main, slurm_account: lab}
latency-wait: 60
rerun-triggers: mtime
rerun-incomplete: true
drop-metadata: true
nolock: true
scheduler: greedy
