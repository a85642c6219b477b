"""The six tests, and what it means when each rejects."""

from typing import NamedTuple


class Test(NamedTuple):
    """`more` and `fewer` are for a neuron that fires more or less than expected when the moment is large."""

    looks_at: str
    more: str
    fewer: str


_INTERACTION = "an interaction between inputs"
_SHAPE = "the right shape of the firing probability"
TESTS = {
    "block": Test("Products of the inputs that the model has (White's test)", _INTERACTION, _INTERACTION),
    "link": Test("The square of the potential", _SHAPE, _SHAPE),
    "adaptation": Test(
        "Its own spikes over the last 100, 300 and 1,000 ms", "a slow change of rate", "adaptation"
    ),
    "connection": Test("Each neuron to which it has no connection", "a connection", "a connection"),
    "population": Test("All others' spikes over the last 50 ms", "a shared slow gain", "shared inhibition"),
    "common input": Test("The others' residuals in the same bin", "common input", "competition within a bin"),
}

ADVICE = {
    _INTERACTION: "Inputs do not simply add up. Try other time constants, or a covariate's bumps or lags.",
    _SHAPE: "Firing does not rise with the potential as assumed, for example because it saturates.",
    "a slow change of rate": "Spikes foretell more spikes. Add a covariate for state, behaviour or drift.",
    "adaptation": "Spikes foretell fewer spikes. Fit with adaptation, or with more of its time constants.",
    "a connection": "A neuron outside the wiring foretells its spikes. Allow that connection.",
    "a shared slow gain": "It rises and falls with the population. Add a covariate for what drives them all.",
    "shared inhibition": "It fires less after the population does. Allow more connections.",
    "common input": "It fires in the same bins as others. Look for an unrecorded source, or use finer bins.",
    "competition within a bin": "It avoids the bins of others, as when sorting loses overlapping spikes.",
}
