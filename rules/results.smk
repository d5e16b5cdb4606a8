# Takes merged results; gives the files in results/.


# Snakemake deletes a rule's outputs before it runs, so only this quick move may declare them.
for pending in flow.pending("table"):

    rule:
        """Move a merged result into place."""
        name:
            f"publish_{pending.name}"
        input:
            plan=flow.wanted,
            merged=flow.marker("aggregate", pending.name),
        output:
            flow.results(pending),
        log:
            flow.log("publish", pending.name),
        retries: 0
        localrule: True
        conda:
            flow.environment
        params:
            job=pending.name,
        shell:
            flow.command("publish", "{params.job}")


rule check:
    """Compare a table with its control totals, and its files with the manifest."""
    input:
        plan=flow.wanted,
        table="results/{job}/table.parquet",
    output:
        check="results/{job}/check.csv",
    log:
        flow.log("check", "{job}"),
    wildcard_constraints:
        job=flow.jobs_for("check"),
    retries: 0
    localrule: True
    conda:
        flow.environment
    shell:
        flow.command("check", "{wildcards.job}")


rule plot:
    """Draw a job's table."""
    input:
        plan=flow.wanted,
        table="results/{job}/table.parquet",
    output:
        png=report("results/{job}/plot.png", category="{job}"),
        svg="results/{job}/plot.svg",
    log:
        flow.log("plot", "{job}"),
    wildcard_constraints:
        job=flow.jobs_for("plot"),
    retries: 0
    localrule: True
    conda:
        flow.environment
    shell:
        flow.command("plot", "{wildcards.job}")


rule report:
    """Write one page over all jobs."""
    input:
        plan=flow.wanted,
        results=flow.for_report(),
    output:
        page=flow.report_path(),
    log:
        flow.log("report"),
    retries: 0
    localrule: True
    conda:
        flow.environment
    shell:
        flow.command("report")


rule verdict:
    """Fail the run if a check failed, now that its results are all in place."""
    input:
        plan=flow.wanted,
        cleaned=flow.marker("cleanup"),
    output:
        marker=flow.marker("verdict"),
    log:
        flow.log("verdict"),
    retries: 0
    localrule: True
    conda:
        flow.environment
    shell:
        flow.command("verdict")
