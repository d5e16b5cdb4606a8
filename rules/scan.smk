# Takes the unread input files; gives a partial for each job and file.
#
# Partials are a cache, not outputs, so the finished ones outlive a failed job.


rule stage:
    """Copy a shard's files to node-local disk. It shares a cluster job with its scan."""
    input:
        plan=flow.wanted,
        gates=flow.for_stage,
    output:
        marker=flow.marker("stage", "{shard}"),
    log:
        flow.log("stage", "{shard}"),
    group:
        "scan"
    conda:
        flow.environment
    threads: flow.threads
    resources:
        **flow.resources("stage"),
    shell:
        flow.command("stage", "{wildcards.shard}", sized=True)


rule scan:
    """Read a shard's files on Dask, each once for all its jobs."""
    input:
        plan=flow.wanted,
        gates=flow.for_scan,
    output:
        marker=flow.marker("scan", "{shard}"),
    log:
        flow.log("scan", "{shard}"),
    # Before the next stage, so that staged shards do not pile up.
    priority: 1
    group:
        "scan"
    conda:
        flow.environment
    threads: flow.threads
    resources:
        **flow.resources("scan"),
    shell:
        flow.command("scan", "{wildcards.shard}", sized=True)


rule verify:
    """Name every fault that the scans found, and fail if the settings do not allow it."""
    input:
        plan=flow.wanted,
        scans=flow.for_verify,
    output:
        marker=flow.marker("verify", "{job}"),
    log:
        flow.log("verify", "{job}"),
    retries: 0
    localrule: True
    conda:
        flow.environment
    shell:
        flow.command("verify", "{wildcards.job}")
