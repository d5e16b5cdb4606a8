# Takes merged results; gives the files in results/.


rule publish:
    """Put a merged result in the place of the earlier one."""
    input:
        merged=rules.aggregate.output,
    output:
        flow.of_job("published.json"),
    log:
        f"{LOGS}/{{job}}/publish.log",
    wildcard_constraints:
        job=flow.jobs(),
    retries: 0
    localrule: True
    run:
        flow.run_in_process(actions.publish, wildcards, input, output, log, threads, resources)


rule check:
    """Compare a table with its control totals, and its files with the manifest."""
    input:
        published=rules.publish.output,
        wanted=flow.of_job("check.wanted"),
        control=flow.control,
    output:
        f"{RESULTS}/{{job}}/check.csv",
    log:
        f"{LOGS}/{{job}}/check.log",
    wildcard_constraints:
        job=flow.jobs_with("check"),
    retries: 0
    localrule: True
    run:
        flow.run_in_process(actions.check, wildcards, input, output, log, threads, resources)


rule verdict:
    """Fail unless the job's checks hold, and those of the jobs that it reads."""
    input:
        published=rules.publish.output,
        wanted=flow.of_job("check.wanted"),
        checks=flow.for_verdict,
    output:
        flow.of_job("verdict.json"),
    log:
        f"{LOGS}/{{job}}/verdict.log",
    wildcard_constraints:
        job=flow.jobs(),
    retries: 0
    localrule: True
    run:
        flow.run_in_process(actions.verdict, wildcards, input, output, log, threads, resources)


# Snakemake deletes the outputs of a rule with an action before it runs, and again if it fails.
# These two have none, so that an earlier result outlives every failure.
rule table:
    """A job's table, once its checks hold."""
    input:
        rules.verdict.output,
    output:
        multiext(f"{RESULTS}/{{job}}/table", ".csv", ".parquet"),
        f"{RESULTS}/{{job}}/summary.json",
        f"{RESULTS}/{{job}}/files.csv",
        f"{RESULTS}/{{job}}/rejects.csv",
    wildcard_constraints:
        job=flow.jobs(),


rule extra_result:
    """A further file of a job's kind, such as output.csv, once its checks hold."""
    input:
        rules.verdict.output,
    output:
        f"{RESULTS}/{{job}}/{{file}}",
    wildcard_constraints:
        job=flow.jobs(),
        file=flow.extra_results(),


rule plot:
    """Draw a job's table."""
    input:
        published=rules.publish.output,
        wanted=flow.of_job("plot.wanted"),
    output:
        png=report(f"{RESULTS}/{{job}}/plot.png", category="{job}"),
        svg=f"{RESULTS}/{{job}}/plot.svg",
    log:
        f"{LOGS}/{{job}}/plot.log",
    wildcard_constraints:
        job=flow.jobs_with("plot"),
    retries: 0
    localrule: True
    run:
        flow.run_in_process(steps.plot, wildcards, input, output, log, threads, resources)


rule report:
    """Write one page over all jobs."""
    input:
        flow.for_report,
    output:
        f"{RESULTS}/report.html",
    log:
        f"{LOGS}/report.log",
    retries: 0
    localrule: True
    run:
        flow.run_in_process(steps.report, wildcards, input, output, log, threads, resources)
