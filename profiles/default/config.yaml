# polycue decides what is out of date from each stage's manifest, so Snakemake's own metadata is not
# needed; `polycue status` gives the reasons. polycue's lock is released even by a killed run.
cores: all
rerun-triggers: mtime
rerun-incomplete: true
drop-metadata: true
nolock: true
scheduler: greedy
quiet: [host, reason]
