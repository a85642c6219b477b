"""Importing this gives the command that installs PyNN, if it is missing."""

import sys

from neurode.errors import NeurodeError
from neurode.support.extras import import_extra

try:
    import_extra("pyNN.common", "pynn")
except NeurodeError as error:
    if sys.argv[:1] != ["-m"] or __package__ not in sys.orig_argv:
        raise
    print(error, file=sys.stderr)  # `python -m` imports the package before __main__ could catch this
    sys.exit(2)
