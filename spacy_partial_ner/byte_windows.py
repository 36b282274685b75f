"""The name under which format 1 pickled `ml.byte_windows`."""

import sys

from .ml import byte_windows

sys.modules[__name__] = byte_windows
