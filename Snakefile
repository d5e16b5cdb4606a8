# A rule for each step in src/tallyflow/stages/steps.py:
# fetch -> plan -> sample -> stage -> scan -> aggregate -> publish -> plot, check -> report -> cleanup

import gc

from snakemake.utils import min_version

# Otherwise our imports set off collections over all that Snakemake has loaded.
gc.freeze()

from tallyflow.stages import steps
from tallyflow.workflow import actions
from tallyflow.workflow.flow import Workflow

min_version("9.27")

# Loads and validates the config.
flow = Workflow(workflow, config)
RESULTS, LOGS = flow.results, flow.logs


rule all:
    """Bring every job's results up to date."""
    default_target: True
    input:
        tables=flow.tables(),
        verdicts=flow.verdicts(),
        report=f"{RESULTS}/report.html",
        tried=flow.of_config("samples_hold.json"),
        cleaned=flow.of_config("cleanup.json"),


include: "rules/fetch.smk"
include: "rules/plan.smk"
include: "rules/trial.smk"
include: "rules/scan.smk"
include: "rules/merge.smk"
include: "rules/results.smk"
include: "rules/cleanup.smk"


onstart:
    flow.hooks.start()


onsuccess:
    flow.hooks.end(succeeded=True)


onerror:
    flow.hooks.end(succeeded=False)
