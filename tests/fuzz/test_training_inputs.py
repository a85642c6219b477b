"""Inputs to neurode networks that could be taken for something else."""

from pathlib import Path

import numpy as np
import pytest

from neurode import NeurodeError
from neurode.connectionist import NeurodeNet


@pytest.mark.parametrize(
    ("text", "is_table"),
    [
        ("a\tb\tout\n0\t0\t0\n0\t1\t1\n1\t0\t1\n1\t1\t0\n", True),
        ("# x y\n" + "".join(f"{k:e} {k * k:e}\n" for k in range(9)), True),
        ("In 1984, the cat saw 2 dogs.\nThe dogs, in turn, saw the cat.\n" * 20, False),
    ],
    ids=["spreadsheet", "numpy", "prose"],
)
def test_a_txt_file_is_learned_as_what_it_holds(neurode, text, is_table):
    Path("data.txt").write_text(text)
    status, _, errors = neurode("train data.txt --hidden 2 --epochs 1 --out net.neurode")
    assert status == 0, errors
    assert (NeurodeNet.load("net.neurode").vocabulary is None) is is_table


def test_inputs_that_overflow_are_named_rather_than_predicted_as_nan():
    net = NeurodeNet(seed=1)
    inputs, hidden, output = net.inputs(2), net.layer(2, "relu"), net.layer(1, "sigmoid")
    net.connect(inputs, hidden, weights=np.full((2, 2), 2))
    net.connect(hidden, output, weights=[[1], [-1]])
    with pytest.raises(NeurodeError, match=r"x\[1\] makes .* overflow float32"):
        net.predict([[1, 1], [1e38, 1e38]])
