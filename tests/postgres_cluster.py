"""A temporary PostgreSQL cluster for one test process."""

import os
import secrets
import shlex
import shutil
import socket
import subprocess
import tempfile
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def run_postgres_cluster(bin_directory):
    """Yields the environment variables that direct the tests to the cluster."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port = listener.getsockname()[1]
    password = secrets.token_hex()
    with tempfile.TemporaryDirectory(prefix="larkface-postgres-") as directory:
        Path(directory, "password").write_text(password)
        prefix = ["env", f"--chdir={directory}"]
        # PostgreSQL refuses to run as root.
        if os.geteuid() == 0:
            for path in (directory, Path(directory, "password")):
                shutil.chown(path, "postgres")
            prefix += ["runuser", "-u", "postgres", "--"]
        initdb = [*prefix, f"{bin_directory}/initdb", "--pgdata=data", "--no-sync", "--no-locale"]
        initdb += ["--encoding=UTF8", "--username=larkface", "--pwfile=password"]
        pg_ctl = [*prefix, f"{bin_directory}/pg_ctl", "--pgdata=data", "--log=log"]
        pg_ctl += [f"--options=-h 127.0.0.1 -p {port} -k {directory}"]
        subprocess.check_call([*initdb, "--auth=scram-sha-256"], stdout=subprocess.DEVNULL)
        subprocess.check_call([*pg_ctl, "start"], stdout=subprocess.DEVNULL)
        url = f"postgresql://larkface:{password}@127.0.0.1:{port}/postgres"
        try:
            yield {"LARKFACE_TEST_POSTGRES": url, "LARKFACE_TEST_PG_CTL": shlex.join(pg_ctl)}
        finally:
            subprocess.call([*pg_ctl, "stop", "--mode=immediate"], stdout=subprocess.DEVNULL)
