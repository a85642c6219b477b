"""The folder that Kilosort writes and Phy curates."""

import math
import re
from pathlib import Path

import numpy as np

from neurode.errors import FileError
from neurode.spikes._inputs import whole_numbers
from neurode.spikes.columns import find_column
from neurode.spikes.formats import SpikeArrays
from neurode.support.arrays import Integers
from neurode.support.damage import checking
from neurode.support.storage import load_foreign_array, reading
from neurode.support.tables import label_key, read_table

PARAMETERS, TIMES = "params.py", "spike_times.npy"


def load(folder: Path, time_unit: object) -> SpikeArrays:
    """Clusters that were labelled as noise are left out."""
    if not (folder / TIMES).exists():
        raise FileError(f"{folder} is a folder without {TIMES}. Give Kilosort's output, or a file.")
    if time_unit is not None:
        raise FileError(f"The sample rate in {folder / PARAMETERS} sets the unit. Leave time_unit out.")
    curated = folder / "spike_clusters.npy"
    clusters = _whole_numbers(curated if curated.exists() else folder / "spike_templates.npy")
    samples = _whole_numbers(folder / TIMES)
    if len(samples) != len(clusters):
        raise FileError(
            f"{folder} has {len(samples):,} spike times but {len(clusters):,} cluster numbers. "
            "Copy both from one run of the sorter."
        )
    kept = ~np.isin(clusters, _noise(folder / "cluster_group.tsv"))
    return SpikeArrays(samples[kept] / _sample_rate(folder / PARAMETERS), clusters[kept], None, None)


def _sample_rate(path: Path) -> float:
    """Read as text: the file is Python, but is never run."""
    with reading(path):
        text = path.read_text(encoding="utf-8-sig", errors="replace")
    try:
        rate = float(re.findall(r"^sample_rate\s*=([^#;\n]*)", text, re.MULTILINE)[-1])
    except (IndexError, ValueError):
        rate = math.nan
    if not 0 < rate < math.inf:
        raise FileError(f"{path} must give the samples a second as a plain number: sample_rate = 30000.0")
    return rate


def _whole_numbers(path: Path) -> Integers:
    array = load_foreign_array(path).ravel()
    with checking(path):
        return whole_numbers(array, "Kilosort's output")


def _noise(path: Path) -> Integers:
    """Until someone curates the clusters, the file is a copy of Kilosort's own labels."""
    if not path.exists():
        return np.empty(0, np.int64)
    table = read_table(path)
    labels = table.text("KSLabel" if table.has("KSLabel") and not table.has("group") else "group")
    clusters = table.integers(find_column(str(path), table.columns, "neuron"))
    return clusters[(labels.map(label_key) == "noise").to_numpy()]
