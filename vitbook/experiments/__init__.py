"""Named recipes, how to run them, and their recorded results."""

from vitbook.experiments.catalogue import EXPERIMENTS, LADDER, find_recipe
from vitbook.experiments.records import Record, load_records
from vitbook.experiments.run import Run, build_model, build_task, load_data, run_recipe

__all__ = [
    "EXPERIMENTS", "LADDER", "Record", "Run", "build_model", "build_task", "find_recipe", "load_data",
    "load_records", "run_recipe",
]  # fmt: skip
