# tallyflow: trial -> stage -> scan -> collide | reduce -> aggregate -> plot -> report -> cleanup.

from snakemake.utils import min_version

from tallyflow.planning.invocation import cancel_timers
from tallyflow.planning.wiring import Wiring

min_version("9.27")

# Loads and validates the config, fingerprints the inputs, and plans what is out of date.
flow = Wiring(workflow, config)


rule all:
    """Bring every job's results up to date."""
    default_target: True
    input:
        flow.for_all(),
    localrule: True


include: "rules/trial.smk"
include: "rules/scan.smk"
include: "rules/merge.smk"
include: "rules/results.smk"
include: "rules/cleanup.smk"


onsuccess:
    cancel_timers()
