"""Benchmarks of the default model: `python -m benchmarks.models.NAME`, such as accuracy, speed or gradients."""

import os

# One thread, set before NumPy loads, so that CPU times compare like with like.
for pool in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{pool}_NUM_THREADS", "1")
