"""Recorded results other than single training runs: probes, and studies of pretrained models."""

from vitbook.measurements.catalogue import MEASUREMENTS
from vitbook.measurements.store import Measured, load_measurement

__all__ = ["MEASUREMENTS", "Measured", "load_measurement"]
