import pytest

from labagent import conformance, plugins

EXAMPLES = ["phone", "phone-sigmoid", "phone-argmax", "chip", "chip-data"]


@pytest.mark.parametrize("check", conformance.CHECKS)
@pytest.mark.parametrize("example", EXAMPLES)
def test_the_driver_conforms(example, check, labagent_home):
    def state_files():
        return [path.read_text() for path in labagent_home.glob("sim/*")]

    conformance.verify(plugins.find("example", example), check, observe=state_files)
