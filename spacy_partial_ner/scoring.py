"""The name under which format 1 pickled `pipeline.scoring`."""

import sys

from .pipeline import scoring

sys.modules[__name__] = scoring
