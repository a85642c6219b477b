import re
from functools import partial

import pytest

from neurode.judge import check_names
from neurode.judge.names import persons

KNOWN = "(?:Ada|Lovelace|Sarah|Grace|Jenkins|Cassandra|Sebastien|Mohammed|José|JOSE)"


def find_known(texts):
    return [[match.span() for match in re.finditer(rf"\b{KNOWN}(?: {KNOWN})*\b", text)] for text in texts]


@pytest.fixture
def check():
    """`check_names` with a few known names in place of the model, which has tests of its own."""
    return partial(check_names, model=find_known)


@pytest.fixture
def no_model(monkeypatch):
    monkeypatch.setattr(persons, "PersonFinder", lambda name: find_known)
