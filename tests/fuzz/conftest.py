import pytest
from hypothesis import settings


@pytest.fixture(params=[1, pytest.param(5, marks=pytest.mark.slow)], ids=["quick", "long"])
def examples(request):
    """Settings for so many examples in the quick suite, and many times as many in the slow one."""
    return lambda count: settings(max_examples=count * request.param)
