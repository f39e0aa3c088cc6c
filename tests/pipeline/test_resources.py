"""A site's profile and the command line decide the resources of every job."""

import re

SITE_PROFILE = """\
cores: 1
default-resources: {gpu_model: a100, slurm_partition: short}
set-resources: {ingest: {mem_mb: 1234}}
"""


def parse_jobs(output):
    """Return the threads and the resources of each rule's jobs in a dry run."""
    pattern = r"^(?:local)?rule (\w+):\n(?:    .*\n)*?(?:    threads: (\d+)\n)?    resources: (.*)"
    return {
        rule: (int(threads or 1), dict(item.split("=") for item in resources.split(", ")))
        for rule, threads, resources in re.findall(pattern, output, re.MULTILINE)
        if rule != "all"
    }


def test_site_profile_reaches_shards_and_gives_cpu_jobs_no_gpu(new_signal_study, tmp_path):
    study = new_signal_study.copy(tmp_path / "study")
    study.set_params({"device": "cuda"})
    (tmp_path / "config.yaml").write_text(SITE_PROFILE)

    output = study.run("snakemake", "-n", "--profile", tmp_path, "--config", "shards=2")

    jobs = parse_jobs(output)
    assert {threads for threads, _ in jobs.values()} == {1}
    assert {rule for rule, (_, resources) in jobs.items() if resources["mem_mb"] == "1234"} == {
        "ingest",
        "ingest_shard",
    }
    for rule, (_, resources) in jobs.items():
        expected = ("1", "a100") if rule.startswith(("unimodal", "fusion")) else ("0", None)
        assert (resources["gpu"], resources.get("gpu_model")) == expected
        assert resources["slurm_partition"] == "short"
