import os
import signal
import subprocess
import sys
import zipfile

import pytest
from typer.testing import CliRunner

from app.cli.main import app
from app.errors import InvalidRequest
from app.service import Service


def run_command(data_dir, *arguments):
    environment = {"LARKFACE_DATA_DIR": str(data_dir)}
    return CliRunner().invoke(app, [*map(str, arguments)], env=environment, catch_exceptions=False)


def test_an_exported_gallery_verifies_after_import(open_service, tmp_path, samples):
    open_service().enroll("collins", [samples["collins.jpg"]])
    backup = tmp_path / "backup.zip"
    assert "Exported 1 face" in run_command(tmp_path / "data", "export", backup).output
    assert "Imported 1 face" in run_command(tmp_path / "new", "import", backup).output
    restored = open_service(data_dir=tmp_path / "new")
    assert restored.verify(samples["collins-2.jpg"], subject="collins").match


@pytest.fixture
def data_dir(open_service, tmp_path, hopper):
    """Holds a gallery of one face, with no connection open."""
    service = open_service()
    service.enroll("hopper", [hopper])
    service.close()
    return tmp_path / "data"


@pytest.fixture
def backup(data_dir, tmp_path):
    (tmp_path / "backups").mkdir()
    run_command(data_dir, "export", tmp_path / "backups" / "backup.zip")
    return tmp_path / "backups" / "backup.zip"


def test_an_earlier_backup_is_replaced_only_with_force(data_dir, backup):
    inode = backup.stat().st_ino
    with pytest.raises(InvalidRequest, match="--force"):
        run_command(data_dir, "export", backup)
    assert backup.stat().st_ino == inode
    assert run_command(data_dir, "export", backup, "--force").exit_code == 0
    assert backup.stat().st_ino != inode


def test_an_empty_file_is_replaced(data_dir, tmp_path):
    (tmp_path / "from-mktemp").touch()
    assert (
        "Exported 1 face"
        in run_command(data_dir, "export", tmp_path / "from-mktemp", "--force").output
    )


def test_a_mistyped_data_directory_creates_nothing_and_keeps_the_backup(backup, tmp_path):
    expected = backup.read_bytes()
    with pytest.raises(InvalidRequest, match=r"no gallery in .*dtaa.*LARKFACE_DATA_DIR"):
        run_command(tmp_path / "dtaa", "export", backup, "--force")
    assert backup.read_bytes() == expected
    assert not (tmp_path / "dtaa").exists()


@pytest.mark.parametrize(
    "name", ["gallery.sqlite", "gallery.sqlite-wal", "notes.txt", "photos.zip", "pipe"]
)
def test_a_file_that_is_not_a_backup_is_never_replaced(data_dir, name):
    (data_dir / "notes.txt").write_text("last week")
    os.mkfifo(data_dir / "pipe")
    with zipfile.ZipFile(data_dir / "photos.zip", "w") as archive:
        archive.writestr("1.jpg", b"photo")

    def read_directory():
        return {path: path.is_file() and path.read_bytes() for path in data_dir.iterdir()}

    expected = read_directory()
    with pytest.raises(InvalidRequest, match="not a backup"):
        run_command(data_dir, "export", data_dir / name, "--force")
    assert read_directory() == expected


@pytest.mark.parametrize("signal_number", [signal.SIGTERM, signal.SIGHUP])
def test_a_terminated_export_leaves_only_the_earlier_backup(data_dir, backup, signal_number):
    expected = backup.read_bytes()
    # The signal arrives when the faces are in the temporary file, just before it is renamed.
    script = (
        "import os, signal; from app.cli.main import main;"
        f"signal.signal({signal_number:d}, signal.SIG_DFL);"
        f"os.fsync = lambda descriptor: signal.raise_signal({signal_number:d}); main()"
    )
    process = subprocess.run(
        [sys.executable, "-c", script, "export", backup, "--force"],
        env=os.environ | {"LARKFACE_DATA_DIR": str(data_dir)},
    )
    assert list(backup.parent.iterdir()) == [backup]
    assert backup.read_bytes() == expected
    assert process.returncode == 128 + signal_number


def test_a_collection_is_copied_and_an_erased_subject_needs_an_option(larkface, tmp_path, hopper):
    (tmp_path / "photos").mkdir()
    (tmp_path / "photos" / "hopper.jpg").write_bytes(hopper)
    for name in ("north", "south"):
        larkface("enroll", tmp_path / "photos", "--by-file-name", "--collection", name)
    backup = tmp_path / "north.zip"
    assert "Exported 1 face" in larkface("export", backup, "--collection", "north")[1]
    assert "Imported 1 face" in larkface("import", backup, "--collection", "east")[1]
    with Service() as service:
        service.delete_collection("north")
    assert "Skipped 1 erased" in larkface("import", backup)[1]
    assert "Imported 1 face" in larkface("import", backup, "--restore-erased")[1]
