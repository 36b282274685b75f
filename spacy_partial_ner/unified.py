"""The name under which format 1 pickled `pipeline.unified`."""

import sys

from .pipeline import unified

sys.modules[__name__] = unified
