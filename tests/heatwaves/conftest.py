import pytest

from sstclim import _native


@pytest.fixture(params=["numpy", *_native.instruction_sets()])
def engine(request, monkeypatch):
    """The backend's name, for the twin and for each build of the compiled engine."""
    if request.param == "numpy":
        return "numpy"
    monkeypatch.setenv("SSTCLIM_SIMD", request.param)
    return "cpu"
