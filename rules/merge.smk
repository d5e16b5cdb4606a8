# Takes the partials of exactly the current inputs; gives a result in the state folder.


rule verify:
    """Name every fault that the scans found, before a heavy merge waits in a queue."""
    input:
        unpack(flow.for_verify),
    output:
        flow.of_job("verify.json"),
    log:
        f"{LOGS}/{{job}}/verify.log",
    wildcard_constraints:
        job=flow.jobs(),
    retries: 0
    localrule: True
    run:
        flow.run_in_process(actions.verify, wildcards, input, output, log, threads, resources)


rule collide:
    """Count colliding groups, on Spark or on this machine."""
    input:
        verified=rules.verify.output,
    output:
        flow.of_job("collide.json"),
    log:
        f"{LOGS}/{{job}}/collide.log",
    wildcard_constraints:
        job=flow.jobs(),
    threads: flow.requests.threads("collide")
    resources:
        **flow.requests.resources("collide"),
    run:
        flow.script("collide", wildcards, input, output, log, threads, resources)


rule reduce:
    """Sort the mapped lines, and run the reducers."""
    input:
        verified=rules.verify.output,
    output:
        flow.of_job("reduce.json"),
    log:
        f"{LOGS}/{{job}}/reduce.log",
    wildcard_constraints:
        job=flow.jobs(),
    threads: flow.requests.threads("reduce")
    resources:
        **flow.requests.resources("reduce"),
    run:
        flow.script("reduce", wildcards, input, output, log, threads, resources)


rule aggregate_large:
    """Make a table that is too heavy for a login node."""
    input:
        verified=rules.verify.output,
    output:
        flow.of_job("aggregate_large.json"),
    log:
        f"{LOGS}/{{job}}/aggregate_large.log",
    wildcard_constraints:
        job=flow.jobs(),
    threads: flow.requests.threads("aggregate_large")
    resources:
        **flow.requests.resources("aggregate_large"),
    run:
        flow.script("aggregate_large", wildcards, input, output, log, threads, resources)


rule aggregate:
    """Merge a job's partials with pandas, or run its query, and account for every file."""
    input:
        unpack(flow.for_aggregate),
    output:
        flow.of_job("aggregate.json"),
    log:
        f"{LOGS}/{{job}}/aggregate.log",
    wildcard_constraints:
        job=flow.jobs(),
    retries: 0
    localrule: True
    threads: flow.threads
    resources:
        mem_mb=flow.requests.local_memory,
    run:
        flow.run_in_process(actions.aggregate, wildcards, input, output, log, threads, resources)
