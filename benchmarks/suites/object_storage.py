"""Files that are read in place from S3, here SeaweedFS on loopback."""

import shutil
import sys

from harness import HERE, expected, require, show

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
            run = bench.tallyflow("count from S3", folder, DELIVERY | {"files": bucket.url}, COUNT)
            show("S3 / disk", run, f"{run.seconds / local.seconds:.2f}")
            bench.check("region", "rows", expected(folder))
            require((bench.result / "table.csv").read_bytes() == table, "S3 gave another table")
            bench.rerun("nothing new on S3", bucket.url, DELIVERY, COUNT)
    finally:
        shutil.rmtree(store)
