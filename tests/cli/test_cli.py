import subprocess
import sys

HEAVY = {"numpy", "cv2", "PIL", "numba", "onnxruntime", "pydantic", "fastapi", "sqlalchemy"}


def run_command(*arguments):
    """Returns the output and the imported modules."""
    command = [sys.executable, "-X", "importtime", "-c", "from app.cli.main import main; main()"]
    run = subprocess.run([*command, *arguments], capture_output=True, text=True, check=True)
    return run.stdout, {line.rpartition("|")[2].strip() for line in run.stderr.splitlines()}


def test_help_imports_nothing_heavy():
    output, imported = run_command("--help")
    assert "verify" in output
    assert "typer" in imported
    assert not imported & HEAVY


def test_verifying_two_photos_imports_neither_the_gallery_nor_the_server(astronaut, tmp_path):
    (path := tmp_path / "photo.jpg").write_bytes(astronaut)
    output, imported = run_command("verify", path, path)
    assert output.startswith("match")
    assert not imported & {"sqlalchemy", "fastapi", "rich"}
