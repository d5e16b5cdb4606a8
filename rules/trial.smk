# Takes the heads of a few input files; gives a forecast, and gates the scans.


rule trial:
    """Try the jobs on a subset, and forecast the whole."""
    input:
        plan=flow.wanted,
    output:
        marker=flow.marker("trial"),
    log:
        flow.log("trial"),
    retries: 0
    localrule: True
    conda:
        flow.environment
    threads: min(2, flow.threads)
    shell:
        flow.command("trial")


rule trial_chained:
    """Try the jobs that read a map/reduce job's output, once it is there."""
    input:
        plan=flow.wanted,
        made=flow.for_chained_trial,
    output:
        marker=flow.marker("trial_chained", "{dataset}"),
    log:
        flow.log("trial_chained", "{dataset}"),
    retries: 0
    localrule: True
    conda:
        flow.environment
    shell:
        flow.command("trial_chained", "{wildcards.dataset}")
