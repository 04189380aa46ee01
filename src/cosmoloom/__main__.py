"""``python -m cosmoloom``."""

import sys

from cosmoloom.cli import main

sys.exit(main())
