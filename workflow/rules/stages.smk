# A rule runs when its `fingerprint` differs from its manifest's, or when one of its files is missing
# or damaged. The fingerprint is a hash of the `settings` that the stage reads, the raw data, the
# code and the earlier stages. `update` keeps the previous outputs if a job fails or is killed.


rule ingest:
    """Check every file, and put each recording's streams on one time base."""
    input:
        study.declare_input("ingest", "params.yaml"),
    output:
        manifest=update("data/ingest/manifest.json"),
    log:
        ".polycue/logs/ingest.log",
    threads: THREADS
    resources:
        mem_mb=lambda wildcards, threads: 1000 * threads,
        runtime=60,
    params:
        settings=study.select_params("dataset", "streams", "tasks"),
        fingerprint=study.fingerprints["ingest"],
    shell:
        RUNNER
        + " {rule} --fingerprint {params.fingerprint} --threads {threads} --log {log}"


use rule ingest as align with:
    """Track one face through each video, and store its position in every frame."""
    input:
        study.declare_input("align", "data/ingest/manifest.json"),
    output:
        manifest=update("data/align/manifest.json"),
    log:
        ".polycue/logs/align.log",
    resources:
        mem_mb=lambda wildcards, threads: 1000 * threads,
        runtime=240,
    params:
        settings=study.select_params("face", "streams"),
        fingerprint=study.fingerprints["align"],


use rule ingest as features with:
    """Compute the descriptors of every stream of every recording."""
    input:
        study.declare_input("features", "data/align/manifest.json"),
    output:
        manifest=update("data/features/manifest.json"),
    log:
        ".polycue/logs/features.log",
    resources:
        mem_mb=lambda wildcards, threads: 1500 * threads,
        runtime=240,
    params:
        settings=study.select_params("features", "streams"),
        fingerprint=study.fingerprints["features"],


use rule ingest as reduce with:
    """Fit standardisation and PCA whitening on each fold's training data."""
    input:
        study.declare_input("reduce", "data/features/manifest.json"),
    output:
        manifest=update("data/reduce/manifest.json"),
    log:
        ".polycue/logs/reduce.log",
    resources:
        mem_mb=lambda wildcards, threads: 2000 * threads,
        runtime=60,
    params:
        settings=study.select_params("splits", "reduce", "streams", "tasks"),
        fingerprint=study.fingerprints["reduce"],


use rule ingest as unimodal with:
    """Train each model on each stream alone."""
    input:
        study.declare_input("unimodal", "data/reduce/manifest.json"),
    output:
        manifest=update("data/unimodal/manifest.json"),
    log:
        ".polycue/logs/unimodal.log",
    resources:
        mem_mb=lambda wildcards, threads: 2000 * threads,
        runtime=240,
    params:
        settings=study.select_params("seed", "device", "models", "tasks"),
        fingerprint=study.fingerprints["unimodal"],


use rule ingest as fusion with:
    """Train each model's fusion of the streams."""
    input:
        study.declare_input("fusion", "data/unimodal/manifest.json"),
    output:
        manifest=update("data/fusion/manifest.json"),
    log:
        ".polycue/logs/fusion.log",
    resources:
        mem_mb=lambda wildcards, threads: 2000 * threads,
        runtime=240,
    params:
        settings=study.select_params("seed", "device", "models", "tasks"),
        fingerprint=study.fingerprints["fusion"],


use rule ingest as evaluate with:
    """Score the held-out predictions, and save the final model."""
    input:
        study.declare_input("evaluate", "data/fusion/manifest.json"),
    output:
        manifest=update("data/evaluate/manifest.json"),
        metrics=update("results/metrics.json"),
        model=update("results/model.npz"),
    log:
        ".polycue/logs/evaluate.log",
    resources:
        mem_mb=lambda wildcards, threads: 2000 * threads,
        runtime=60,
    params:
        settings=study.select_params("evaluate", "models", "tasks"),
        fingerprint=study.fingerprints["evaluate"],


use rule ingest as report with:
    """Write results/report.html and its figures."""
    input:
        study.declare_input("report", "data/evaluate/manifest.json"),
    output:
        manifest=update("data/report/manifest.json"),
        report=update("results/report.html"),
    log:
        ".polycue/logs/report.log",
    resources:
        mem_mb=lambda wildcards, threads: 2000 * threads,
        runtime=30,
    params:
        settings=study.select_params("report"),
        fingerprint=study.fingerprints["report"],
