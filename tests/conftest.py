import os

# The tests run in several processes, whose BLAS threads would fight for the cores.
for pool in ("OMP", "OPENBLAS", "MKL"):
    os.environ.setdefault(f"{pool}_NUM_THREADS", "1")
