import warnings

import pytest

from sstclim import SstclimWarning


@pytest.fixture(autouse=True)
def _no_stray_warnings():
    with warnings.catch_warnings():
        warnings.simplefilter("error", SstclimWarning)
        yield
