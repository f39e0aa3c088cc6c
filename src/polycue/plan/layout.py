"""The paths of a study that DVC manages, and the layouts with which a run would lose data."""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from polycue.config.files import read_params_tree
from polycue.errors import InputError
from polycue.plan.git import query_git, run_git
from polycue.plan.study import Study, resolve_study_path
from polycue.plan.units import STAGES

DATA_DIRECTORIES = tuple(f"data/{name}" for name in ("fingerprints", *STAGES))
RESULT_DIRECTORIES = tuple(
    f"results/{name}" for name in ("confusion", "figures", "predictions", "tables")
)
COMMITTED_RESULTS = ("metrics.json", "params.json", "summary.json", "validation.json")
"""The files in results/ that name no participant, which git versions."""
EDITABLE_RESULTS = ("methods.md", "references.bib", "report.html")
"""The files in results/ that `DVC_FILE` lists, besides `RESULT_DIRECTORIES`."""
CACHED_RESULTS = ("groups.npz", "model.npz", *EDITABLE_RESULTS)
"""The files in results/ that DVC versions, besides `RESULT_DIRECTORIES`."""
STATE_PATHS = (".polycue", ".snakemake", "data/.dvcignore", "results/.dvcignore")
"""What a run leaves in a study besides its artifacts and results."""
DVC_FILE = "files.dvc"
"""Has DVC version the results that people may edit, and a drafted table of recordings."""


def list_raw_paths(study: Study) -> list[Path]:
    """Return the file or directory of every stream of every recording."""
    return [source.path for r in study.corpus.recordings for source in r.sources.values()]


def list_drafted_tables(root: Path) -> list[str]:
    """Return the file names of the tables that `init` wrote in the study directory `root`."""
    return [name for name in _list_dvc_outputs(root) if "/" not in name]


def find_missing_inputs(root: Path) -> Iterator[str]:
    """Yield a problem for each table or directory of labels that DVC versions, but `root` lacks."""
    for name in _list_dvc_outputs(root):
        if not name.startswith("results/") and not (root / name).exists():
            yield f"{DVC_FILE}: lists {name}, which is missing; run `dvc pull`, or delete it there"


def _list_dvc_outputs(root: Path) -> list[str]:
    with suppress(InputError, KeyError, TypeError):  # a stored study, or a file that DVC rejects
        return [str(output["path"]) for output in read_params_tree(root / DVC_FILE)["outs"]]
    return []


def find_layout_problems(study: Study) -> Iterator[str]:
    """Yield a message for each DVC output of `study` that holds raw data."""
    paths = list_raw_paths(study)
    if dataset_path := study.params.dataset.path:
        paths.append(resolve_study_path(dataset_path, study.home))
    return find_raw_data_in_outputs(paths, study.home)


def find_raw_data_in_outputs(raw_paths: Iterable[Path], root: Path) -> Iterator[str]:
    """Yield a message for each DVC output in the study `root` that holds one of `raw_paths`.

    A path counts both where it is and, if it is a symbolic link, where it leads.
    """
    resolve_directory = cache(os.path.realpath)
    raw_locations = {}
    for path in raw_paths:
        raw_locations[f"{resolve_directory(path.parent)}/{path.name}/"] = path
        if path.is_symlink():
            raw_locations[f"{os.path.realpath(path)}/"] = path
    for name in (*DATA_DIRECTORIES, *RESULT_DIRECTORIES):
        prefix = f"{os.path.realpath(root / name)}/"
        if paths := [path for text, path in raw_locations.items() if text.startswith(prefix)]:
            yield (
                f"{paths[0]}: raw data is inside {name}/, an output of the pipeline, which DVC "
                "uploads and replaces. Move the raw data to another directory, such as raw/"
            )


def find_dvc_problems(study: Study) -> Iterator[str]:
    """Yield the reasons why DVC cannot run `study`, although Snakemake can."""
    if not (study.root / "dvc.yaml").is_file():
        return
    for name in ("data", "results", *DATA_DIRECTORIES, *RESULT_DIRECTORIES):
        if (path := study.root / name).is_symlink():
            yield (
                f"{path}: is a symbolic link, and DVC cannot keep outputs behind one, although "
                "`snakemake` can. To use another disk, move the whole study there"
            )
    for name in ("dvc.lock", "dvc.yaml", *[DVC_FILE] * (study.root / DVC_FILE).exists()):
        if query_git(study.root, "check-ignore", "--no-index", name):
            match = run_git(study.root, "check-ignore", "--no-index", "--verbose", name)
            source = match.partition(":")[0]
            yield f"{name}: git ignores it, so DVC cannot run; add the line `!{name}` to {source}"
    yield from find_missing_inputs(study.root)
    tree = read_params_tree(study.root / "params.yaml")
    for stage in (read_params_tree(study.root / "dvc.yaml").get("stages") or {}).values():
        for key in stage.get("params", ()):
            if isinstance(key, str) and "." not in key and key not in tree:
                line = f"{key}: 0" if key == "seed" else f"{key}: {{}}"
                yield f"params.yaml: dvc.yaml names {key}, so DVC needs it; add the line `{line}`"
