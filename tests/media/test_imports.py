"""Cache keys follow imports, so these tests limit what a change to one reader invalidates."""

import pytest

from polycue.plan.code_hash import find_imported_modules


@pytest.mark.parametrize(
    "module",
    ["polycue.media.video", "polycue.media.audio", "polycue.face.align", "polycue.face.crops"],
)
def test_video_and_audio_modules_import_no_table_reader(module):
    imported = find_imported_modules([module])
    assert "polycue.media.container" in imported
    assert not [name for name in imported if name.startswith("polycue.media.tables")]


def test_table_reader_imports_no_video_or_audio_decoder():
    imported = find_imported_modules(["polycue.media.tables.signals"])
    assert "polycue.media.tables.delimited" in imported
    assert "polycue.media.container" not in imported
