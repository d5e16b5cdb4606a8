# Takes a dataset's URLs; gives its files. They are no outputs, so nothing deletes them.


rule fetch:
    """Download what a dataset's folder lacks. Compute nodes often have no network, so it is local."""
    input:
        wanted=flow.of_dataset("fetch.wanted"),
    output:
        flow.of_dataset("fetch.json"),
    log:
        f"{LOGS}/{{dataset}}/fetch.log",
    wildcard_constraints:
        dataset=flow.datasets(),
    retries: 0
    localrule: True
    resources:
        tallyflow_downloads=1,
    run:
        flow.script("fetch", wildcards, input, output, log, threads, resources)
