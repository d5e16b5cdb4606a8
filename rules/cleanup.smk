# Removes only what tallyflow made.


rule cleanup:
    """Trim the cache, and sweep dead scratch folders."""
    input:
        tables=flow.tables(),
        report=rules.report.output,
    output:
        flow.of_config("cleanup.json"),
    log:
        f"{LOGS}/cleanup.log",
    retries: 0
    localrule: True
    run:
        flow.run_in_process(steps.cleanup, wildcards, input, output, log, threads, resources)


rule clean:
    """Drop the jobs' partials, so that the next run reads everything again."""
    log:
        f"{LOGS}/clean.log",
    retries: 0
    localrule: True
    run:
        flow.run_in_process(actions.clean, wildcards, input, output, log, threads, resources)


rule purge:
    """Drop the jobs' partials and results."""
    log:
        f"{LOGS}/purge.log",
    retries: 0
    localrule: True
    run:
        flow.run_in_process(actions.purge, wildcards, input, output, log, threads, resources)
