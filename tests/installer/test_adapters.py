from nemoclaw.installer.adapters import ADAPTERS
from nemoclaw.serving.registry import REGISTRY


def test_every_contract_has_its_code_and_no_code_lacks_a_contract():
    assert set(ADAPTERS) == set(REGISTRY.adapters)
