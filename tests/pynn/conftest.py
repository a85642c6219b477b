import warnings

import pytest

# Without these, PyNN 0.13 cannot make or record two of its cell types on NEST.
MISSING_FROM_NEST = [
    ("IF_curr_delta", "variable_map", dict(v="V_m")),
    ("IF_curr_delta", "scale_factors", dict(v=1)),
    ("IF_cond_exp_gsfa_grr", "variable_map", dict(g_r="g_rr", g_s="g_sfa")),
    ("IF_cond_exp_gsfa_grr", "scale_factors", dict(g_r=1, g_s=1)),
]


@pytest.fixture
def sim(tmp_path, monkeypatch):
    """The back end, newly set up, in an empty folder."""
    import neurode.pynn

    monkeypatch.chdir(tmp_path)
    neurode.pynn.setup(timestep=0.1)
    return neurode.pynn


@pytest.fixture
def on_both(sim, monkeypatch):
    """Runs a function of the back end on neurode and then on PyNN's NEST back end."""

    def run(script, timestep=0.1):
        sim.setup(timestep=timestep)
        ours = script(sim)
        with warnings.catch_warnings(action="ignore"):
            import pyNN.nest

            for cell, name, value in MISSING_FROM_NEST:
                kind = getattr(pyNN.nest, cell)
                monkeypatch.setattr(kind, name, getattr(kind, name, {}) | value, raising=False)
            pyNN.nest.setup(timestep=timestep, min_delay=timestep, spike_precision="on_grid")
            return ours, script(pyNN.nest)

    return run


@pytest.fixture
def signal_of():
    """A population's recording of a variable, as samples x cells."""

    def read(cells, name="v", segment=-1):
        return cells.get_data().segments[segment].filter(name=name)[0].magnitude

    return read


@pytest.fixture
def trains_of():
    def read(cells, segment=-1):
        return [train.magnitude for train in cells.get_data().segments[segment].spiketrains]

    return read
