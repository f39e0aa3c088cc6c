"""learnergy's discriminative RBM. Runs in learnergy's environment.

Prints, as JSON, the accuracy and CPU seconds of the most accurate of three learning rates.
Usage: boltzmann_peer.py DATA.npz
"""

import json
import sys
import time

import numpy as np
import torch
from learnergy.models.bernoulli import DiscriminativeRBM
from torch.utils.data import TensorDataset

torch.set_num_threads(1)
data = {name: torch.tensor(array) for name, array in np.load(sys.argv[1]).items()}
hidden_size, batch_size, epoch_count = data["sizes"].tolist()
feature_count, class_count = data["x_train"].shape[1], int(data["y_train"].max()) + 1
runs = []
for learning_rate in (0.01, 0.03, 0.1):
    torch.manual_seed(0)
    model = DiscriminativeRBM(
        feature_count, hidden_size, class_count, learning_rate=learning_rate, momentum=0.9
    )
    start = time.process_time()
    model.fit(TensorDataset(data["x_train"], data["y_train"]), batch_size, epoch_count)
    training_seconds = time.process_time() - start

    # learnergy's fastest way to score: no loader, no gradients, chunks that fit the CPU cache.
    scoring_seconds = []
    for _ in range(3):
        start = time.process_time()
        with torch.no_grad():
            predicted = torch.cat(
                [model.labels_sampling(chunk)[1] for chunk in data["x_test"].split(1024)]
            )
        scoring_seconds.append(time.process_time() - start)

    start = time.process_time()
    model.predict(TensorDataset(data["x_test"], data["y_test"]))
    predict_seconds = time.process_time() - start
    runs.append(
        {
            "accuracy": (predicted == data["y_test"]).float().mean().item(),
            "training": training_seconds,
            "predict": predict_seconds,
            "scoring": min(scoring_seconds),
        }
    )
print(json.dumps(max(runs, key=lambda run: run["accuracy"])))
