"""tallyflow's version, and where its files are."""

from pathlib import Path

__version__ = "0.4.0"

PACKAGE = Path(__file__).resolve().parent
# A wheel carries the Snakemake files inside the package; a checkout has them at the top level.
WORKFLOW = PACKAGE / "share" if (PACKAGE / "share").is_dir() else PACKAGE.parents[1]
SNAKEFILE = WORKFLOW / "Snakefile"

# Below the folder that a run works in: the cache, and the part of it that lasts for one run.
STATE_FOLDER = ".tallyflow"
LIVE_FOLDER = f"{STATE_FOLDER}/run"
