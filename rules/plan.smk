# Takes a dataset's settings; gives its files as they are now, dealt out to shards.


rule demo_data:
    """Write the demo's synthetic inputs."""
    output:
        flow.of_config("demo_data.json"),
    log:
        f"{LOGS}/demo_data.log",
    retries: 0
    localrule: True
    run:
        flow.run_in_process(steps.demo_data, wildcards, input, output, log, threads, resources)


rule cache:
    """Open a dataset's cache. This runs again only when forced (-F), and all is then read anew."""
    output:
        flow.of_dataset("cache.json"),
    log:
        f"{LOGS}/{{dataset}}/cache.log",
    wildcard_constraints:
        dataset=flow.datasets(),
    retries: 0
    localrule: True
    run:
        flow.run_in_process(actions.cache, wildcards, input, output, log, threads, resources)


rule plan:
    """List a dataset's files, and deal the unread ones out to shards."""
    input:
        wanted=flow.of_dataset("plan.wanted"),
        cache=rules.cache.output,
        after=flow.awaited,
        downloads=flow.downloads,
    output:
        flow.of_dataset("plan.json"),
    log:
        f"{LOGS}/{{dataset}}/plan.log",
    wildcard_constraints:
        dataset=flow.datasets(),
    retries: 0
    localrule: True
    run:
        flow.run_in_process(actions.plan, wildcards, input, output, log, threads, resources)
