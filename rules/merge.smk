# Takes the partials of exactly the current inputs; gives a result in the state folder.


rule collide:
    """Count colliding groups, on Spark or in-process."""
    input:
        plan=flow.wanted,
        verified=flow.marker("verify", "{job}"),
    output:
        marker=flow.marker("collide", "{job}"),
    log:
        flow.log("collide", "{job}"),
    conda:
        flow.environment
    threads: flow.collide_threads()
    resources:
        **flow.resources("collide"),
    shell:
        flow.command("collide", "{wildcards.job}", sized=True)


rule reduce:
    """Sort the mapped lines, and run the reducers."""
    input:
        plan=flow.wanted,
        verified=flow.marker("verify", "{job}"),
    output:
        marker=flow.marker("reduce", "{job}"),
    log:
        flow.log("reduce", "{job}"),
    conda:
        flow.environment
    threads: flow.threads
    resources:
        **flow.resources("reduce"),
    shell:
        flow.command("reduce", "{wildcards.job}", sized=True)


rule aggregate:
    """Merge a job's partials with pandas, or run its query."""
    input:
        plan=flow.wanted,
        ready=flow.for_aggregate,
    output:
        marker=flow.marker("aggregate", "{job}"),
    log:
        flow.log("aggregate", "{job}"),
    wildcard_constraints:
        job=flow.jobs_merged(large=False),
    retries: 0
    localrule: True
    conda:
        flow.environment
    shell:
        flow.command("aggregate", "{wildcards.job}")


rule aggregate_large:
    """The same, where it is too heavy for a login node."""
    input:
        plan=flow.wanted,
        ready=flow.for_aggregate,
    output:
        marker=flow.marker("aggregate", "{job}"),
    log:
        flow.log("aggregate", "{job}"),
    wildcard_constraints:
        job=flow.jobs_merged(large=True),
    conda:
        flow.environment
    threads: flow.threads
    resources:
        **flow.resources("aggregate"),
    shell:
        flow.command("aggregate", "{wildcards.job}", sized=True)
