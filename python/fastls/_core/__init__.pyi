# ruff: noqa: F403
from ._iterative import *
from ._many import *
from ._runtime import *
from ._solve import *
from ._sparse import *
from ._stream import *

isa: str
isas: tuple[str, ...]
