"""The native kernels, from the module built for the best instruction set that this machine runs."""

import importlib
import os

from . import processor

isas = tuple(
    name
    for name in ("baseline", "avx2", "avx512")[: processor.vector_level() + 1]
    if any(os.path.isdir(os.path.join(folder, name)) for folder in __path__)
)
isa = os.environ.get("FASTLS_ISA") or isas[-1]
if isa not in isas:
    raise ImportError(
        f"FASTLS_ISA is {isa!r}, but this build can run only {', '.join(isas)} on this machine."
    )

_kernels = importlib.import_module(f"{__name__}.{isa}.kernels")
globals().update({name: value for name, value in vars(_kernels).items() if not name.startswith("_")})
