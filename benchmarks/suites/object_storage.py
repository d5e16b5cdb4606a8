"""Files that are read in place from S3, here SeaweedFS on loopback."""

import shutil
import sys

from harness import HERE, WORKFLOW, expected, require, show
from measure import measure

from suites.deliveries import COUNT, DELIVERY, count


def delivery_from_s3(bench):
    """The server shares the machine's cores with the run."""
    sys.path.append(str(HERE.parent / "tests"))
    from s3_server import Bucket, s3_server

    folder, store = bench.inputs("delivery", 100, 1_000_000, "delivery100"), bench.folder / "s3"
    local = count(bench, "count on disk", folder)
    table = (bench.result / "table.csv").read_bytes()
    shutil.rmtree(store, ignore_errors=True)
    store.mkdir()
    try:
        with s3_server(store, volume_mb=1000) as client:
            bucket = Bucket(client)
            for path in sorted((folder / "data").iterdir()):
                bucket.put(path.name, path.read_bytes())
            run, steps = min(_from_an_empty_folder(bench, bucket.url) for _ in range(bench.repeat))
            show(
                "tallyflow: count from S3",
                run,
                f"{steps}; {run.seconds / local.seconds:.2f} of the run on disk",
            )
            bench.check("region", "rows", expected(folder))
            require((bench.result / "table.csv").read_bytes() == table, "S3 gave another table")
            bench.rerun("nothing new on S3", bucket.url, DELIVERY, COUNT)
    finally:
        shutil.rmtree(store)


def _from_an_empty_folder(bench, url):
    bench.clear()
    bench.configure(url, DELIVERY, COUNT)
    return measure(WORKFLOW, bench.work), bench.steps()
