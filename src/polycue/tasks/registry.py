"""The import path of the class that implements each value of `tasks.<name>.kind`."""

TASKS = {
    "classify": "polycue.tasks.classify:ClassifyTask",
    "regress": "polycue.tasks.regress:RegressTask",
    "segment": "polycue.tasks.segment:SegmentTask",
    "forecast": "polycue.tasks.forecast:ForecastTask",
}
