"""The name under which format 1 pickled `pipeline.multitask`."""

import sys

from .pipeline import multitask

sys.modules[__name__] = multitask
