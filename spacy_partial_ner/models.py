"""The name under which format 1 pickled `ml.models`."""

import sys

from .ml import models

sys.modules[__name__] = models
