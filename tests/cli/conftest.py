import pytest

from app.cli.main import main
from app.model_store.directory import SHIPPED_MODEL_DIR
from app.model_store.loading import Models


@pytest.fixture
def larkface(models, monkeypatch, capsys):
    """Runs the command in this process, on models loaded once. Gives the status and output."""
    load_uncached = Models.load

    def load_models(directory, only=None):
        return models if directory == SHIPPED_MODEL_DIR else load_uncached(directory, only)

    monkeypatch.setattr(Models, "load", load_models)

    def run(*arguments):
        monkeypatch.setattr("sys.argv", ["larkface", *map(str, arguments)])
        with pytest.raises(SystemExit) as stop:
            main()
        return (stop.value.code or 0, *capsys.readouterr())

    return run
