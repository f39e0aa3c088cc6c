"""The import path of each recipe.

A recipe's module defines `PARAMS`, the sections of params.yaml that describe its data, and
`read(directory) -> Corpus`. It may define a `DOWNLOAD`. Saved models refer to a `Source.reader`
function (`joints`, `lips`, `frames`) by its import path, so those must keep their names.
"""

RECIPES = {
    "avletters": "polycue.corpus.recipes.avletters",
    "chalearn": "polycue.corpus.recipes.chalearn",
    "crema_d": "polycue.corpus.recipes.crema_d",
    "gesture_phase": "polycue.corpus.recipes.gesture_phase",
    "grid": "polycue.corpus.recipes.grid",
    "javanese_emotion": "polycue.corpus.recipes.javanese_emotion",
    "precog": "polycue.corpus.recipes.precog",
    "ravdess": "polycue.corpus.recipes.ravdess",
    "utd_mhad": "polycue.corpus.recipes.utd_mhad",
    "vr_tracker": "polycue.corpus.recipes.vr_tracker",
}
