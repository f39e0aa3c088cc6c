"""Selects the parameters of one task's components, for training and for prediction alike."""

from polycue.config.params import AUTO, Params, list_trained_models
from polycue.preprocessing.registry import create_learned_transform
from polycue.tasks.trained_task import TaskComponents


def get_task_components(params: Params, task_name: str) -> TaskComponents:
    """Return the settings of task `task_name` and of its transforms, models and ensemble."""
    task = params.tasks[task_name]
    learned_transforms = {
        name: create_learned_transform(params.streams[name], seed=params.general.seed)
        if task.uses_reduced_features
        else None
        for name in params.get_task_streams(task)
    }
    return TaskComponents(
        task,
        learned_transforms,
        {name: params.models[name] for name in list_trained_models(task)},
        params.auto if AUTO in task.models else None,
    )
