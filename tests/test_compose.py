import re
from pathlib import Path

COMPOSE_FILE = Path(__file__).parent.parent / "docker-compose.yml"


def test_the_postgres_volume_is_mounted_where_its_image_stores_data():
    """At any other path the data goes to an anonymous volume, and is lost with the container."""
    text = COMPOSE_FILE.read_text(encoding="utf-8")
    major_version = int(re.search(r"image: postgres:(\d+)", text)[1])
    expected = "/var/lib/postgresql" if major_version >= 18 else "/var/lib/postgresql/data"
    assert re.findall(r"- postgres-data:(\S+)", text) == [expected]
