"""Named recipes, how to run them, and their recorded results."""

from vitbook.experiments.build import build_model, build_task, load_data
from vitbook.experiments.catalogue import EXPERIMENTS, find_recipe
from vitbook.experiments.chapters.from_scratch import LADDER
from vitbook.experiments.records import Record, load_records, load_sweep
from vitbook.experiments.run import Run, run_recipe

__all__ = [
    "EXPERIMENTS", "LADDER", "Record", "Run", "build_model", "build_task", "find_recipe", "load_data",
    "load_records", "load_sweep", "run_recipe",
]  # fmt: skip
