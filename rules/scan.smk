# Takes the unread input files; gives a partial for each file and spec.
#
# Partials are a cache, not outputs, so the finished ones outlive a failed job.


rule stage:
    """Copy a shard's files to node-local disk. It shares a cluster job with its scan."""
    input:
        plan=rules.plan.output,
        sample=rules.sample.output,
    output:
        flow.of_dataset("stage.{shard}.json"),
    log:
        f"{LOGS}/{{dataset}}/stage.{{shard}}.log",
    wildcard_constraints:
        dataset=flow.datasets(),
        shard=r"\d+",
    group:
        "scan"
    threads: flow.requests.threads("stage")
    resources:
        **flow.requests.resources("stage"),
    run:
        flow.script("stage", wildcards, input, output, log, threads, resources)


rule scan:
    """Read a shard's files on Dask, each once for all its jobs."""
    input:
        plan=rules.plan.output,
        sample=rules.sample.output,
        copies=flow.copies,
    output:
        flow.of_dataset("scan.{shard}.json"),
    log:
        f"{LOGS}/{{dataset}}/scan.{{shard}}.log",
    wildcard_constraints:
        dataset=flow.datasets(),
        shard=r"\d+",
    # Before the next stage, so that staged shards do not pile up.
    priority: 1
    group:
        "scan"
    threads: flow.requests.scan_threads
    resources:
        **flow.requests.resources("scan"),
    run:
        flow.scan(wildcards, input, output, log, threads, resources)
