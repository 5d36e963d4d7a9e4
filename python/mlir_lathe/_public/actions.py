from ..validate.bisect import bisect
from ..validate.bisect_culprit import Culprit

__all__ = ["Culprit", "bisect"]
