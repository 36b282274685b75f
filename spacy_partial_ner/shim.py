"""The name under which format 1 pickled `ml.shim`."""

import sys

from .ml import shim

sys.modules[__name__] = shim
