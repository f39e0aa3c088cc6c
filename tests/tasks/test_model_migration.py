import numpy as np

from polycue.archive import FORMAT_VERSION
from polycue.tasks.model_migration import migrate_header


def test_version_1_keeps_its_columns_joints_and_clock():
    streams = {"leg": {"kind": "signal", "columns": None, "rate": 30}}
    streams["joints"] = {"kind": "skeleton", "columns": None, "rate": 30}
    streams["slow"] = {"kind": "signal", "columns": None, "rate": None}
    params = {"streams": streams, "dataset": {}, "features": {"skeleton": {}}}
    header = {"params": params, "tasks": {"t": {"rate": 30, "columns": {"leg": ["signal/pc0"]}}}}
    header["tasks"]["u"] = {"rate": 1.0, "columns": {"slow": ["signal/0"]}}
    arrays = {"tasks/t/reduce/leg/projection/columns": np.array(["signal/Counter", "signal/m/s"])}

    migrated = migrate_header(header, 1, arrays)["params"]

    assert migrated["streams"]["leg"]["columns"] == ["Counter", "m/s"]
    assert migrated["streams"]["joints"]["columns"] is None
    assert migrated["streams"]["slow"] == {"kind": "signal", "columns": ["0"], "rate": 1.0}
    assert migrated["features"]["skeleton"] == {"legacy_joints": True}
    assert migrated["dataset"] == {"wall_clock": False}
    assert migrate_header(header, FORMAT_VERSION, arrays)["params"] == params
