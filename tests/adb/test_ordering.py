from hypothesis import given, settings
from hypothesis import strategies as st

from labagent.expression import Expression
from labagent_adb.ordering import kernel_pairs, ordered_writes, rule_pairs

# Three nodes of two elements each, ascending from node to node. The values pass 32 bits.
columns = st.lists(st.integers(0, 5).map(lambda n: n * 10**9), min_size=3, max_size=3).map(sorted)
states = st.tuples(columns, columns).map(lambda c: {f"/{n}": f"{a} {b}" for n, a, b in zip("abc", *c, strict=True)})


@settings(derandomize=True, deadline=None, database=None)
@given(states, states)
def test_every_state_on_the_way_is_legal(current, target):
    pairs = list(rule_pairs([Expression("c >= b and a <= b")], {name: [f"/{name}"] for name in "abc"}))
    state = dict(current)
    for node, text in ordered_writes(current, dict(reversed(target.items())), pairs):
        state[node] = text
        for column in zip(*(map(int, state[node].split()) for node in sorted(state)), strict=True):
            assert list(column) == sorted(column)
    assert state == target


def test_the_kernels_pairs_are_known_without_rules():
    nodes = [
        "/w/sched_upmigrate",
        "/w/sched_downmigrate",
        "/g/min_pwrlevel",
        "/g/max_pwrlevel",
        "/x/min_freq",
    ]
    assert set(kernel_pairs(nodes)) == {
        ("/w/sched_downmigrate", "/w/sched_upmigrate"),
        ("/g/max_pwrlevel", "/g/min_pwrlevel"),
    }


def test_daemons_cores_and_governors_go_around_the_tunables():
    order = {
        "service:hal": "stopped",
        "/cpu4/online": "1",
        "/p/scaling_governor": "walt",
        "/p/walt/pl": "1",
        "/cpu7/online": "0",
        "service:perfd": "running",
    }
    assert ordered_writes({}, dict(reversed(order.items())), []) == list(order.items())
