"""Published networks, ready to run. Each module is also an example of the public interface.

A module has a function `build(net, **settings)`, and its docstring describes the network. It may also
have a default `DURATION`, a `WARM_UP` to leave out of recordings, and `measure(net, **settings)` for
figures of its own, which the sentence `FINDING` tells. Among those, a `caution` is a sentence that says
why the results are not the published ones.
"""

from neurode.spiking.gallery.experiment import NAMES, Experiment, merged

__all__ = ["NAMES", "Experiment", "merged"]
