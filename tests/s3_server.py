"""A real S3 server on loopback: SeaweedFS."""

import json
import os
import shutil
import socket
import subprocess
from contextlib import ExitStack, contextmanager
from itertools import count

import pytest
from project import BIN, wait_for

KEYS = {"AWS_ACCESS_KEY_ID": "tester", "AWS_SECRET_ACCESS_KEY": "HUSH-secret"}
BUCKETS = (f"bucket{number}" for number in count())
NO_SERVER = "SeaweedFS is missing: `make test` gets it from conda-forge, with micromamba"


def find_weed():
    return shutil.which("weed", path=f"{BIN.parent}/seaweedfs/bin:{os.environ['PATH']}")


def free_ports(number):
    with ExitStack() as stack:
        listeners = [
            stack.enter_context(socket.create_server(("127.0.0.1", 0))) for _ in range(number)
        ]
        return [each.getsockname()[1] for each in listeners]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def s3_server(folder, volume_mb=8):
    """Run the server in `folder`, and yield a client. Meanwhile the AWS settings lead to it."""
    import boto3
    import botocore.config

    weed = find_weed()
    assert weed, NO_SERVER
    credentials = [dict(zip(["accessKey", "secretKey"], KEYS.values(), strict=True))]
    identity = {"name": "tester", "credentials": credentials, "actions": ["Admin"]}
    (folder / "users.json").write_text(json.dumps({"identities": [identity]}))
    names = [
        f"{part}.port{kind}"
        for part in ("s3", "master", "volume", "filer")
        for kind in ("", ".grpc")
    ]
    ports = dict(zip(names, free_ports(len(names)), strict=True))
    options = ["-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-s3", "-s3.config=users.json", "-dir=."]
    options += ["-volume.max=1000", f"-master.volumeSizeLimitMB={volume_mb}"]
    options += ["-master.telemetry=false", "-s3.port.iceberg=0"]
    options += [f"-{name}={port}" for name, port in ports.items()]
    settings = KEYS | {
        "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3.port']}",
        "AWS_DEFAULT_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "no_proxy": "127.0.0.1",
    }
    with (folder / "log").open("w") as log, pytest.MonkeyPatch.context() as patch:
        server = subprocess.Popen([weed, "server", *options], cwd=folder, stdout=log, stderr=log)
        try:
            for name, value in settings.items():
                patch.setenv(name, value)
            wait_for(lambda: server.poll() is not None or listens(ports["s3.port"]))
            assert server.poll() is None, (folder / "log").read_text()
            yield boto3.Session().client(
                "s3", config=botocore.config.Config(retries={"max_attempts": 8})
            )
        finally:
            server.kill()
            server.wait()


class Bucket:
    def __init__(self, client):
        self.client, self.name = client, next(BUCKETS)
        self.url = f"s3://{self.name}"
        client.create_bucket(Bucket=self.name)

    def put(self, key, content, **headers):
        self.client.put_object(Bucket=self.name, Key=key, Body=content, **headers)

    def delete(self, key):
        self.client.delete_object(Bucket=self.name, Key=key)


@pytest.fixture(scope="session")
def s3(tmp_path_factory):
    if not find_weed():
        (pytest.fail if os.environ.get("CI") else pytest.skip)(NO_SERVER)
    with s3_server(tmp_path_factory.mktemp("s3")) as client:
        yield client


@pytest.fixture
def bucket(s3):
    return Bucket(s3)
