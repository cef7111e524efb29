import pytest

from tests.images import open_image


@pytest.fixture(scope="module")
def heads(astronaut, hopper):
    """Two images of 200 x 240, each with a face of the same size at its centre."""
    collins = open_image(astronaut).crop((124, 0, 324, 240))
    return collins, open_image(hopper).crop((85, 0, 445, 432)).resize(collins.size)
