import pytest

from labagent.devices import build_drivers
from labagent.driver import Context
from labagent.errors import InputError
from labagent.problem import Problem
from labagent.run import Run
from tests.adb import rig
from tests.adb.rig.trees import IO_PERCENT


def build(campaign):
    problem = Problem(campaign)
    return build_drivers(problem.devices, Context("", problem))[0]


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"seriall": "x"}, "devices.phone.seriall: unknown key; did you mean 'serial'"),
        ({"serial": "-x"}, "serial: should look like"),
        ({"set": {"io": "sys/x"}}, "set.io.file: should look like '/sys/"),
        ({"set": {"io": "/sys/x\ny"}}, "set.io.file: should look like"),
        ({"set": {"io": {"file": "/x", "property": "y"}}}, "exactly one of file, property and setting"),
        ({"set": {"io": {"setting": "brightness"}}}, "should look like 'global/"),
        ({"set": {"io": {"file": "/x", "write_only": True}}}, "cannot tell its stock"),
        ({"set": {"io": "/x", "oi": "/y"}}, "set.oi: no such knob"),
        ({"stop_services": ["a; reboot"]}, "stop_services.0: should look like"),
        ({"workloads": {"w": {"launch": "com.example"}}}, "launch: should look like"),
        ({"workloads": {"w": {"run": "x", "load": "cpu"}}}, "exactly one of run, launch and load"),
        ({"workloads": {"w": {"run": "x", "threads": 2}}}, "threads goes with load"),
        ({"read": {"t": {"pattern": "score"}}}, "one group"),
        ({"read": {"t": {"pattern": "("}}}, "not a regular expression"),
        ({"read": {"t": {"from": "duration", "rails": "A"}}}, 'rails goes with from = "odpm"'),
        ({"read": {"t": {"from": "jank"}}}, "needs a workload with the key frames"),
        ({"temperature": {"pause_above": 30}}, "resume_below .* is above pause_above"),
        ({"battery": {"pause_below": 90}}, "resume_above .* is below pause_below"),
        ({"policy": {}}, r"add its weights to \[knobs\]: cpu_bias, cpu_load"),
    ],
)
def test_a_wrong_table_names_the_key_and_the_remedy(keys, message):
    with pytest.raises(InputError, match=message):
        build(rig.campaign(**keys))


def test_workloads_and_their_condition_must_agree():
    campaign = rig.campaign(workloads={"launch": "a", "scroll": "b"})
    with pytest.raises(InputError, match="did you mean 'scroll'"):
        build(campaign | {"conditions": {"workload": {"values": ["scrol"]}}})
    with pytest.raises(InputError, match=r"to \[conditions\]"):
        build(campaign | {"conditions": {}})
    assert build(campaign).describe(Run(1, {"io": 5}, {"workload": "scroll"})) == [f"{IO_PERCENT} = 5", "b"]
