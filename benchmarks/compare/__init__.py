"""sbo beside other optimizers, on the cases of `problems.catalog`. See docs/benchmarks.md."""

import os

# One thread each, set before any numerical library loads, so that CPU times compare. Rayon is egobox's pool.
for pool in ("OMP", "OPENBLAS", "MKL", "RAYON"):
    os.environ[f"{pool}_NUM_THREADS"] = "1"
