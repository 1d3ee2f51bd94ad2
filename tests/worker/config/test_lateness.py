from datetime import timedelta

import pytest
from pydantic import ValidationError

from statecast.config.messages import InputConfig


@pytest.mark.parametrize(("given", "read"), [(3, 3), ("3", 3), ("10min", timedelta(minutes=10)), (None, None)])
def test_lateness_is_a_number_of_steps_or_a_duration(given, read):
    config = InputConfig(lateness=given)
    assert config.lateness == read
    assert InputConfig(lateness=config.model_dump()["lateness"]).lateness == read


@pytest.mark.parametrize("given", [0, -1, 1001, 2.5, True, "soon", "0s", [3]])
def test_any_other_lateness_is_refused_with_an_example(given):
    with pytest.raises(ValidationError, match="duration"):
        InputConfig(lateness=given)
