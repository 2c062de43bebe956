"""The experiments, one module for each chapter that has some."""
