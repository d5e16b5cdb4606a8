# Takes the heads of a few input files; gives a forecast, and the jobs that need not be scanned
# because their settings fail.


rule sample:
    """Try a dataset's jobs on a subset, and forecast the whole."""
    input:
        plan=rules.plan.output,
    output:
        flow.of_dataset("sample.json"),
    log:
        f"{LOGS}/{{dataset}}/trial.log",
    wildcard_constraints:
        dataset=flow.datasets(),
    retries: 0
    localrule: True
    threads: min(2, flow.threads)
    run:
        flow.run_in_process(steps.sample, wildcards, input, output, log, threads, resources)


rule samples_hold:
    """Fail if any job failed on its subset. The other jobs go on."""
    input:
        samples=flow.of_listed_datasets("sample.json"),
    output:
        flow.of_config("samples_hold.json"),
    log:
        f"{LOGS}/samples_hold.log",
    retries: 0
    localrule: True
    run:
        flow.run_in_process(actions.samples_hold, wildcards, input, output, log, threads, resources)


rule trial:
    """As a target: try every job on a subset, say what came of it, and forecast the whole."""
    input:
        plans=flow.of_listed_datasets("plan.json"),
    log:
        f"{LOGS}/trial.log",
    retries: 0
    localrule: True
    threads: min(2, flow.threads)
    run:
        flow.run_in_process(actions.trial, wildcards, input, output, log, threads, resources)
