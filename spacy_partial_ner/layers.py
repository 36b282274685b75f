"""The name under which format 1 pickled `ml.layers`."""

import sys

from .ml import layers

sys.modules[__name__] = layers
