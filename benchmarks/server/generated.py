"""Schemathesis against the OpenAPI document: `python -m benchmarks.server.generated [EXAMPLES]`."""

import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.server.harness import Server

# Random bytes fit the schema of an image, so being refused is no fault here.
CHECKS = (
    "not_a_server_error",
    "status_code_conformance",
    "content_type_conformance",
    "response_headers_conformance",
    "response_schema_conformance",
)


def run_schemathesis(
    server: Server, directory: Path, examples: int
) -> subprocess.CompletedProcess[str]:
    command = [Path(sys.executable).with_name("schemathesis"), "run", f"{server.url}/openapi.json"]
    command += [f"--checks={','.join(CHECKS)}", f"--max-examples={examples}", "--seed=0"]
    command += ["--phases=examples,coverage,fuzzing", "--suppress-health-check=all"]
    return subprocess.run(command, cwd=directory, capture_output=True, text=True)


if __name__ == "__main__":
    with (
        tempfile.TemporaryDirectory() as temporary_directory,
        Server(Path(temporary_directory)) as server,
    ):
        report = run_schemathesis(
            server, Path(temporary_directory), int(sys.argv[1]) if len(sys.argv) > 1 else 300
        )
    print(report.stdout, report.stderr)
    sys.exit(report.returncode)
