"""The wheel works outside the checkout. scripts/check_install.py also tries the sdist and git."""

import os

import pytest

from scripts.check_install import check_installation


@pytest.mark.skipif(not os.environ.get("CI"), reason="installs packages, so it needs CI=true")
def test_the_wheel_serves_a_verification_outside_the_checkout(tmp_path):
    results = check_installation("wheel", tmp_path)
    assert [name for name, passed in results.items() if not passed] == []
