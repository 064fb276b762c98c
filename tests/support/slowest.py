"""The mark of the slowest tests, which run only when they are asked for."""

import os

import pytest

only_if_slow = pytest.mark.skipif(not os.getenv("ROLECAST_SLOW"), reason="needs ROLECAST_SLOW=1")
