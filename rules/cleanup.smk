# Removes only what tallyflow made, for the loaded config's jobs.


rule cleanup:
    """Drop the partials of inputs that are gone, and dead scratch folders."""
    input:
        plan=flow.wanted,
        page=flow.report_path(),
    output:
        marker=flow.marker("cleanup"),
    log:
        flow.log("cleanup"),
    retries: 0
    localrule: True
    conda:
        flow.environment
    shell:
        flow.command("cleanup")


rule clean:
    """Drop the jobs' partials, so that the next run reads everything again."""
    input:
        plan=flow.wanted,
    output:
        marker=flow.marker("clean"),
    log:
        flow.log("clean"),
    retries: 0
    localrule: True
    conda:
        flow.environment
    shell:
        flow.command("clean")


rule purge:
    """Drop the jobs' partials and results."""
    input:
        plan=flow.wanted,
    output:
        marker=flow.marker("purge"),
    log:
        flow.log("purge"),
    retries: 0
    localrule: True
    conda:
        flow.environment
    shell:
        flow.command("purge")
