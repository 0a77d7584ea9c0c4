import pytest

from tests.instruments.rig import Rig


@pytest.fixture
def peer(request):
    """Closes a peer when the test ends."""

    def keep(started):
        request.addfinalizer(started.close)
        return started

    return keep


@pytest.fixture
def rig(request, tmp_path):
    """Opens a bench from device tables. Request it after `peer`, so that it is closed first."""

    def open_rig(devices, **problem):
        opened = Rig(devices, tmp_path, **problem)
        request.addfinalizer(opened.close)
        return opened.open()

    return open_rig
