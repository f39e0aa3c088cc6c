# On a cluster, these jobs each compute one shard of a stage's artifacts, in parallel. They have the
# threads and resources of the stage's own rule, so `--set-resources align:...` reaches them too.
for stage in SHARDED_STAGES:

    rule:
        name:
            f"{stage}_shard"
        input:
            lambda wildcards: study.list_upstream_manifests(wildcards.stage),
        output:
            temp(touch(SHARD_MARKER)),
        log:
            ".polycue/logs/{stage}.{fingerprint}.shard{index}.log",
        wildcard_constraints:
            stage=stage,
        params:
            shard_count=study.shard_count,
        shell:
            RUNNER + " {wildcards.stage} --fingerprint {wildcards.fingerprint}"
            " --shard {wildcards.index} {params.shard_count} --threads {threads} --log {log}"

    copy_resources(workflow, stage, f"{stage}_shard")
