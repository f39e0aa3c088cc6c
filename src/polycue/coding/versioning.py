"""Has DVC version the labels that `polycue add` stores."""

from pathlib import Path

from dvc.utils.serialize import modify_yaml

from polycue.config.files import read_params_tree
from polycue.plan.layout import DVC_FILE


def add_dvc_output(root: Path, name: str) -> None:
    """Append the relative path `name` to the outputs in the `DVC_FILE` of the study in `root`.

    Nothing changes if it is listed already, or if the study has no such file. `init` cannot list
    it, because DVC requires every output to exist.
    """
    path = root / DVC_FILE
    if path.exists() and all(out["path"] != name for out in read_params_tree(path)["outs"]):
        with modify_yaml(path) as tree:
            tree["outs"].append({"path": name, "hash": "md5"})
