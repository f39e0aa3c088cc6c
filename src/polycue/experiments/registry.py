"""The import path of each experiment, by name. The name is also its Snakemake target."""

EXPERIMENTS = {
    "grid_search": "polycue.experiments.grid_search:GridSearch",
    "learning_curve": "polycue.experiments.learning_curve:LearningCurve",
    "seeds": "polycue.experiments.seeds:SeedSweep",
    "noise": "polycue.experiments.noise:NoiseSweep",
    "blstm_tables": "polycue.experiments.blstm_tables:BlstmTables",
    "multiview": "polycue.experiments.multiview:MultiviewComparison",
}
