"""Times fastls beside its peers. Run it as `python -m bench`; see README.md here."""

import os

# These hold OpenBLAS to slower kernels, which would flatter us. It reads them when NumPy is imported.
os.environ.pop("OPENBLAS_CORETYPE", None)
os.environ.pop("OPENBLAS_L2_SIZE", None)
