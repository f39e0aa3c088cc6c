# An experiment's rule has no output, so it always runs. It computes only the missing artifacts,
# and writes results/<experiment>/.
for experiment in EXPERIMENTS:

    rule:
        name:
            experiment
        input:
            "data/ingest/manifest.json",
            "data/align/manifest.json",
            "data/features/manifest.json",
        log:
            f".polycue/logs/{experiment}.log",
        threads: THREADS
        resources:
            mem_mb=lambda wildcards, threads: 2000 * threads,
            runtime=1440,
        shell:
            RUNNER + " {rule} --threads {threads} --log {log}"
