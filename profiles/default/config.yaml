# Snakemake applies this profile to every run, over any other: keep cores and resources out of it.

# tallyflow holds a lock and records its results itself, in ways that survive `kill -9`.
nolock: true
rerun-incomplete: true
drop-metadata: true

# One run names the faults of all jobs, and finishes the jobs that have none.
keep-going: true

# Light rules then run in Snakemake's own process, which loads each library once.
force-use-threads: true

# The default scheduler starts a solver process for each decision.
scheduler: greedy
