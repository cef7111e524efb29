"""The example in docs/python.md runs as it is printed."""

import re
from pathlib import Path

PAGE = Path(__file__).parent.parent / "docs" / "python.md"


def test_the_documented_example(samples, tmp_path, monkeypatch, capsys):
    (tmp_path / "samples").mkdir()
    for name, data in samples.items():
        (tmp_path / "samples" / name).write_bytes(data)
    monkeypatch.chdir(tmp_path)
    exec(re.search(r"```python\n(.*?)```", PAGE.read_text(encoding="utf-8"), re.DOTALL)[1], {})
    same, stranger, identified, refusal = capsys.readouterr().out.splitlines()
    assert same.startswith("True ")
    assert (stranger, identified) == ("False", "Grace Hopper {'badge': 4711}")
    assert refusal.startswith("unsupported_image image The file is a PDF")
