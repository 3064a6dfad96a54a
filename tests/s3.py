"""A real S3 server on loopback: SeaweedFS."""

import os
import random
import socket
import subprocess
import time
from contextlib import suppress

from pyarrow import fs

BUCKET = "traces"

_SERVICES = ("master", "volume", "filer", "s3")
# Or it makes several for a bucket, and writes wait 15 s for the second.
_ONE_VOLUME = {"WEED_MASTER_VOLUME_GROWTH_COPY_1": "1"}


class S3:
    """`with S3(folder) as s3: os.environ.update(s3.environment)`, and then use s3://traces/…"""

    def __init__(self, folder, program="weed"):
        folder.mkdir(parents=True, exist_ok=True)
        ports = dict(zip(_SERVICES, _free_ports(), strict=False))
        self.environment = {
            "AWS_ENDPOINT_URL": f"http://127.0.0.1:{ports['s3']}",
            "AWS_REGION": "us-east-1",
            "AWS_ACCESS_KEY_ID": "test-key-id",
            "AWS_SECRET_ACCESS_KEY": "test-secret-key",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
        self._folder = folder
        self._command = [
            *(program, "server", "-s3", f"-dir={folder}", "-ip=127.0.0.1", "-ip.bind=127.0.0.1"),
            *("-master.telemetry=false", "-master.peers=none", "-master.volumeSizeLimitMB=1024"),
            *("-s3.port.iceberg=0", "-volume.max=30", "-volume.preStopSeconds=0"),
            *(f"-{name}.localSocket={folder}/{name}.sock" for name in ("filer", "s3")),
            *(f"-{name}.port={port}" for name, port in ports.items()),
        ]
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.kill()

    def start(self):
        """Or start it again, on the same ports and with the same data."""
        with (self._folder / "log").open("a") as log:
            self.process = subprocess.Popen(
                self._command,
                env=os.environ | self.environment | _ONE_VOLUME,
                cwd=self._folder,
                stdout=log,
                stderr=log,
            )
        try:
            self._wait_until_it_stores()
        except BaseException:
            self.kill()
            raise

    def kill(self):
        self.process.kill()
        self.process.wait()

    def _wait_until_it_stores(self):
        os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
        client = fs.S3FileSystem(
            access_key=self.environment["AWS_ACCESS_KEY_ID"],
            secret_key=self.environment["AWS_SECRET_ACCESS_KEY"],
            region=self.environment["AWS_REGION"],
            endpoint_override=self.environment["AWS_ENDPOINT_URL"],
            retry_strategy=fs.AwsDefaultS3RetryStrategy(max_attempts=1),
            allow_bucket_creation=True,
        )
        deadline = time.monotonic() + 120
        while time.monotonic() < deadline and self.process.poll() is None:
            with suppress(OSError):
                client.create_dir(BUCKET)
                for _ in range(2):  # the first may slip through before it warms up, for 15 s
                    with client.open_output_stream(f"{BUCKET}/_ready") as file:
                        file.write(b"ready")
                    time.sleep(0.2)
                return
            time.sleep(0.2)
        raise RuntimeError((self._folder / "log").read_text()[-3000:])


def _free_ports():
    """Each service also takes the port 10,000 above its own. Both are below those given out."""
    for port in random.SystemRandom().sample(range(12_000, 22_000), 100):
        with suppress(OSError):
            for taken in (port, port + 10_000):
                socket.create_server(("127.0.0.1", taken)).close()
            yield port
