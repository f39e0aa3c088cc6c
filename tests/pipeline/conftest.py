import pytest

from tests.pipeline.helpers import init_signal_study


@pytest.fixture(scope="session")
def wide_fusion_metrics(build_once, new_study):
    """metrics.json of a cold run, on one core, with 100 fusion units."""

    def build_study(root):
        study = new_study.copy(root)
        study.set_params({"models.mmdcrbm.fusion_hidden": 100})
        study.run("snakemake", "--cores", "1")

    return build_once("wide_fusion", build_study).read_metrics()


@pytest.fixture(scope="session")
def new_signal_study(build_once):
    """The quickest study, with two sensor streams and an SVM. It has never been run."""
    return build_once("new_signal_study", init_signal_study)


@pytest.fixture(scope="session")
def finished_signal_study(build_once, new_signal_study):
    """That study, run by Snakemake. Tests that change it take a copy."""
    return build_once(
        "finished_signal_study", lambda root: new_signal_study.copy(root).run("snakemake")
    )


@pytest.fixture
def signal_study(finished_signal_study, tmp_path):
    """A copy whose path Snakemake could mistake for a wildcard, and a shell for a variable."""
    return finished_signal_study.copy(tmp_path / "my {study} $HOME")
