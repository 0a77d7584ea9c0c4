"""The order of a batch of writes, such that the kernel accepts every state on the way."""

import ast
import itertools
import posixpath
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

from labagent.expression import Expression
from labagent_adb.shell import Texts, call, lines

Pair = tuple[str, str]
"""Two nodes, of which the first may never exceed the second."""

_SIBLINGS = {
    "scaling_min_freq": "scaling_max_freq",
    "min_freq": "max_freq",
    "sched_downmigrate": "sched_upmigrate",
    "sched_group_downmigrate": "sched_group_upmigrate",
    "sample_ms": "window_ms",
    "max_pwrlevel": "min_pwrlevel",  # level 0 is the fastest
    "cpu.uclamp.min": "cpu.uclamp.max",
    "min_cpus": "max_cpus",
}


def is_governor(node: str) -> bool:
    return posixpath.basename(node) in ("scaling_governor", "governor")


def kernel_pairs(nodes: Collection[str]) -> Iterator[Pair]:
    for node in nodes:
        folder, name = posixpath.split(node)
        if name in _SIBLINGS and (sibling := f"{folder}/{_SIBLINGS[name]}") in nodes:
            yield node, sibling


def rule_pairs(rules: Iterable[Expression], bound: Mapping[str, list[str]]) -> Iterator[Pair]:
    """What the campaign's own rules say of the nodes that are bound to their knobs."""

    def nodes_in(side: ast.AST) -> list[str]:
        return [node for name in ast.walk(side) if isinstance(name, ast.Name) for node in bound.get(name.id, [])]

    for tree in (tree for rule in rules for tree in ast.walk(rule.tree) if isinstance(tree, ast.Compare)):
        for op, left, right in zip(tree.ops, [tree.left, *tree.comparators], tree.comparators, strict=False):
            if isinstance(op, ast.Lt | ast.LtE):
                yield from itertools.product(nodes_in(left), nodes_in(right))
            elif isinstance(op, ast.Gt | ast.GtE):
                yield from itertools.product(nodes_in(right), nodes_in(left))


def ordered_writes(current: Texts, target: Texts, pairs: Sequence[Pair]) -> list[tuple[str, str]]:
    """Paired nodes that rise go first, the highest leading; then those that fall, the lowest leading.

    A vector that does both is written twice.
    """
    rank = _ranks([(low, high) for low, high in pairs if low != high and {low, high} <= target.keys()])
    paired = sorted(rank, key=rank.__getitem__)
    crest = {node: _larger(current.get(node, ""), target[node]) for node in paired}
    rising = {node: crest[node] for node in reversed(paired) if crest[node] != current.get(node)}
    falling = [(node, target[node]) for node in paired if rising.get(node) != target[node]]
    free = [(node, text) for node, text in target.items() if node not in rank]
    return sorted([*free, *rising.items(), *falling], key=lambda write: _stage(*write))


def write_script(current: Texts, target: Texts, pairs: Sequence[Pair]) -> str:
    puts = (call("put", *write) for write in ordered_writes(current, target, pairs))
    return lines("writes() {", ":", *puts, "}", "settle writes")


def _ranks(pairs: Sequence[Pair]) -> dict[str, int]:
    """How long a chain of nodes lies below each."""
    rank = dict.fromkeys(itertools.chain(*pairs), 0)
    for _ in range(len(rank)):
        if not (misplaced := [(low, high) for low, high in pairs if rank[high] <= rank[low]]):
            break
        for low, high in misplaced:
            rank[high] = max(rank[high], rank[low] + 1)
    return rank


def _larger(old: str, new: str) -> str:
    try:
        return " ".join(max(pair, key=float) for pair in zip(old.split(), new.split(), strict=True))
    except ValueError:
        return new


def _stage(node: str, text: str) -> int:
    """Daemons stop first and start last. A core must be online, and a governor chosen, before it is tuned."""
    if node.startswith("service:"):
        return 5 if text == "running" else 0
    if node.endswith("/online"):
        return 4 if text == "0" else 1
    return 2 if is_governor(node) else 3
