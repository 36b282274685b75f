"""The name under which format 1 pickled `ml.lstm`."""

import sys

from .ml import lstm

sys.modules[__name__] = lstm
