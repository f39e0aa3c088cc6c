"""An edit or an upgrade changes the keys of the units that depend on it, and no others."""

import ast
import json
import sys
from importlib import metadata

import pytest

from polycue.assets import ASSET_DIRECTORY
from polycue.plan.code_hash import find_imported_modules, get_code_version
from polycue.plan.module_summary import summarize_module
from tests.pipeline.helpers import SourceCopy
from tests.studies import run_command

PRINT_DEMO_UNITS = """
import json, sys
from pathlib import Path
from polycue.config.files import read_params_tree
from polycue.config.validate import validate_params
from polycue.plan.pipeline import plan_study
from polycue.plan.study import open_study

tree = read_params_tree(Path(sys.argv[1]))
tree["tasks"] = {"label": {"kind": "classify", "models": ["svm", "tcn", "mvle"]}}
units = plan_study(open_study(Path.cwd(), validate_params(tree))).graph.units
print(json.dumps({key: [unit.stage, unit.title] for key, unit in units.items()}))
"""


def plan_units(source):
    """Return the stage and title of each unit of the demo, by key."""
    command = (sys.executable, "-c", PRINT_DEMO_UNITS, ASSET_DIRECTORY / "params.yaml")
    return json.loads(run_command(*command, cwd=source.source_root.parent, env=source.environment))


@pytest.fixture(scope="module")
def original_units(tmp_path_factory):
    return plan_units(SourceCopy(tmp_path_factory.mktemp("original")))


@pytest.fixture
def source(tmp_path):
    return SourceCopy(tmp_path)


@pytest.fixture
def list_changed_units(source, original_units):
    return lambda: [unit for key, unit in plan_units(source).items() if key not in original_units]


def assert_only_model_changed(changed_units, model):
    assert {stage for stage, _ in changed_units} == {"unimodal", "fusion", "evaluate", "report"}
    trained = [title for stage, title in changed_units if stage in ("unimodal", "fusion")]
    assert {title.split()[0] for title in trained} == {model}


def test_docstring_comment_and_format_edits_change_no_key(source, list_changed_units):
    for path in source.source_root.rglob("*.py"):
        tree = ast.parse(path.read_bytes())
        for node in ast.walk(tree):
            match node:
                case ast.Expr(value=ast.Constant(value=str()) as docstring):
                    docstring.value += " Edited."
        path.write_text(f"# A new comment.\n{ast.unparse(tree)}\n", encoding="utf-8")

    assert list_changed_units() == []


def test_docstring_edit_changes_keys_when_code_reads_docstrings(source):
    source.append_text("stages/report.py", "\nTITLE = __doc__\n")
    units = plan_units(source)
    source.append_text("report/page.py", '\n"""Another docstring."""\n')

    assert [stage for key, (stage, _) in plan_units(source).items() if key not in units] == [
        "report"
    ]


def test_package_init_edit_changes_only_dependent_keys(source, list_changed_units):
    source.append_text("models/tcn/__init__.py")

    assert_only_model_changed(list_changed_units(), "tcn")


def test_cca_zoo_version_changes_only_dependent_keys(source, list_changed_units):
    assert list_changed_units() == []  # fills the cache of distributions
    source.override_version("cca-zoo", "99.0")

    assert_only_model_changed(list_changed_units(), "mvle")


def test_template_edit_changes_only_the_report_key(source, list_changed_units):
    source.append_text("report/templates/report.html", "<!-- edited -->")

    assert [stage for stage, _ in list_changed_units()] == ["report"]


def test_unused_registry_entry_is_in_no_key(source, list_changed_units):
    source.append_text("models/random_forest.py")

    assert list_changed_units() == []
    assert "polycue.models.svm" not in find_imported_modules(["polycue.models.registry"])


def test_table_parser_edit_aligns_no_video(source, list_changed_units):
    source.append_text("media/tables/delimited.py")

    changed_stages = {stage for stage, _ in list_changed_units()}

    assert "features" in changed_stages
    assert "align" not in changed_stages


def test_lazy_exports_count_only_when_imported_from_the_package():
    assert find_imported_modules(["polycue.errors"]) == {"polycue", "polycue.errors"}
    assert "polycue.predictor.model" in find_imported_modules(["polycue"])


def test_numerical_backend_of_imported_library_is_keyed():
    libraries = get_code_version(frozenset(["polycue.features.audio"])).library_versions

    assert {"librosa", "soxr"} <= libraries.keys()


def test_every_library_that_a_stage_can_import_is_keyed():
    """A library that is missing here is either new, or cannot change a result."""
    source_root = ASSET_DIRECTORY / "src"
    package_names = ("face", "features", "media", "models", "preprocessing", "stages", "streams")
    paths = [p for name in package_names for p in (source_root / "polycue" / name).rglob("*.py")]
    modules = [".".join(path.relative_to(source_root).with_suffix("").parts) for path in paths]
    imported = set()
    for path in paths:
        summary = summarize_module(path.read_text(encoding="utf-8"))
        imported |= {name.split(".")[0] for name in summary.eager_imports + summary.lazy_imports}

    libraries = get_code_version(frozenset(modules)).library_versions

    distributions = metadata.packages_distributions()
    unkeyed = {
        package
        for package in imported & distributions.keys() - {"polycue"}
        if not libraries.keys() & {n.lower().replace("_", "-") for n in distributions[package]}
    }
    assert unkeyed <= {*("filelock", "huggingface_hub", "platformdirs", "pooch", "tqdm")} | {
        "pydantic",  # settings are keyed by value
        "transformers",  # keyed by the planner
    }
    table_libraries = get_code_version(frozenset(["polycue.streams.ingest.table"])).library_versions
    assert {"c3d", "edfio", "h5py", "openpyxl", "pandas", "pyxdf"} <= table_libraries.keys()


def test_summary_separates_eager_lazy_and_type_checking_imports():
    summary = summarize_module(
        '"""Mentions polycue.unused."""\n'
        "import numpy.linalg\n"
        "if TYPE_CHECKING:\n    from polycue import typed\n"
        "def load():\n    from polycue.track import Track\n"
        "PATH = 'polycue.models.svm:Svm'\n"
    )

    assert summary.eager_imports == ["numpy.linalg"]
    assert summary.lazy_imports == ["polycue.track.Track"]
    assert summary.referenced_modules == ["polycue.models.svm"]
