import pytest

from statecast.ordering.orderer import compile_kernels
from tests.support.desk import rules_for


@pytest.fixture(autouse=True, scope="session")
def kernels():
    """Before any test's wait begins."""
    compile_kernels(rules_for(input={"rekey": True}))
