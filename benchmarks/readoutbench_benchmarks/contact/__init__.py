"""Physical contact between a red agent and a yellow patient, after Jedoui Al-Karkari et al. and Physion."""

from readoutbench_benchmarks.contact.tasks import Detection, Prediction

__all__ = ["Detection", "Prediction"]
