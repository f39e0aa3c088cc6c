import pytest


@pytest.fixture
def touch_files(tmp_path):
    """A function that creates empty files under `tmp_path`, and returns `tmp_path`."""

    def touch_files(*names):
        for name in names:
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            (tmp_path / name).touch()
        return tmp_path

    return touch_files
