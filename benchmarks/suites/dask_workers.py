"""The delivery on an existing Dask cluster, beside the local run."""

import sys
from pathlib import Path
from tempfile import TemporaryDirectory

from harness import HERE, require, show

from suites.deliveries import COUNT, DELIVERY


def delivery_on_dask(bench):
    sys.path.append(str(HERE.parent / "tests"))
    from dask_cluster import dask_cluster

    folder = bench.inputs("delivery", 100, 1_000_000, "delivery100")
    local = bench.tallyflow("on this machine's threads", folder, DELIVERY, COUNT)
    answer = bench.table("region", "rows")
    with TemporaryDirectory(dir=bench.folder) as place, dask_cluster(Path(place)) as cluster:
        on_dask = {"dask": {"scheduler": cluster.address}}
        run = bench.tallyflow("on two one-core workers", folder, DELIVERY, COUNT, top=on_dask)
    require(bench.table("region", "rows") == answer, "the cluster gave another answer")
    show("cluster / local", run, f"{run.seconds / local.seconds:.2f}")
