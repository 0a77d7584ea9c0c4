"""A law as one file of C."""

import ast
import functools
import itertools
import re
import textwrap
from collections.abc import Iterable
from importlib import resources
from typing import Any

import jinja2
import numpy as np

from labagent.errors import InputError
from labagent.expression import Expression
from labagent.knob import Value
from labagent.law.file import Matrix
from labagent.law.law import ACROSS, Law
from labagent.surrogates.network import Singles

BLOCK = 16  # outputs that are summed together, in registers
_OPERATORS: dict[type[ast.AST], str] = {
    ast.Add: "({} + {})",
    ast.Sub: "({} - {})",
    ast.Mult: "({} * {})",
    ast.Div: "({} / (double){})",
    ast.FloorDiv: "floor({} / (double){})",
    ast.Mod: "({0} - {1} * floor({0} / (double){1}))",
    ast.Pow: "pow({}, {})",
    ast.USub: "(-{})",
    ast.UAdd: "{}",
    ast.Not: "(!{})",
    ast.And: "({} && {})",
    ast.Or: "({} || {})",
    ast.Eq: "({} == {})",
    ast.NotEq: "({} != {})",
    ast.Lt: "({} < {})",
    ast.LtE: "({} <= {})",
    ast.Gt: "({} > {})",
    ast.GtE: "({} >= {})",
}
_FUNCTIONS = {"min": "LAW_MIN", "max": "LAW_MAX", "abs": "LAW_ABS", "round": "rint"}  # the rest are as in libm


def c_source(law: Law, subject: int | None = None) -> str:
    """For all of the law's subjects, or for one."""
    subjects = range(len(law.file.answers)) if subject is None else [subject]
    answers, names = [law.file.answers[each] for each in subjects], [*law.parts, *ACROSS]
    policies = [answer.policy for at, answer in enumerate(answers) if answer.policy and answer not in answers[:at]]
    rules = [_Translator(law, rule).text(rule.tree) for rule in law.space.rules]
    inputs = sum(sensor.width for sensor in law.sensors)
    environment = jinja2.Environment(trim_blocks=True, keep_trailing_newline=True, undefined=jinja2.StrictUndefined)
    environment.filters |= {"texts": _texts, "numbers": _wrapped, "singles": _singles}
    return environment.from_string((resources.files(__package__) / "law.c.jinja").read_text("utf-8")).render(
        names=[names[each] for each in subjects],
        answers=[{"fixed": each.fixed, "policy": each.policy and policies.index(each.policy)} for each in answers],
        policies=[np.concatenate([layer.ravel() for layer in _padded(policy)]) for policy in policies],
        widths=[inputs, *(layer.shape[1] for layer in _padded(answers[0].policy))],
        inputs=inputs,
        block=BLOCK,
        rules=rules,
        needs_libm=any(re.search(r"[a-z\d]\(", rule) for rule in rules),
        **_axes(law),
    )


def _axes(law: Law) -> dict[str, list[dict[str, Any]]]:
    identifiers, menu = _identifiers([*law.conditions, *law.knobs]), law.menu
    starts = itertools.accumulate((sensor.width for sensor in law.sensors), initial=0)
    conditions = [
        {
            "identifier": identifiers[sensor.name],
            "sensor": sensor,
            "labels": sensor.labels,
            "input": start,
            "known": sensor.name in law.known,
        }
        for sensor, start in zip(law.sensors, starts, strict=False)
    ]
    outputs = {knob: scores.start for knob, scores in zip(menu.scored.tolist(), menu.scores, strict=True)}
    outputs |= {knob: menu.positions.start + at for at, knob in enumerate(menu.placed.tolist())}
    knobs = [
        {
            "identifier": identifiers[name],
            "labels": _labels(law, name),
            "levels": list(range(len(levels))) if _labels(law, name) else list(map(float, levels)),
            "scores": at in menu.scored,
            "output": outputs[at],
        }
        for at, (name, levels) in enumerate(menu.levels.items())
    ]
    return {"conditions": conditions, "knobs": knobs}


def _labels(law: Law, knob: str) -> list[Value]:
    """Empty for a knob whose values are numbers or true and false, which C holds as they are."""
    levels = law.menu.levels[knob]
    return levels if any(isinstance(level, str) for level in levels) else []


def _identifiers(names: list[str]) -> dict[str, str]:
    plain = [re.sub(r"[^A-Z0-9]+", "_", name.upper()) for name in names]
    is_unique = len(set(plain)) == len(plain)
    return {
        name: each if is_unique else f"{each}_{at}" for at, (name, each) in enumerate(zip(names, plain, strict=True))
    }


def _padded(policy: list[Matrix]) -> list[Singles]:
    layers: list[Singles] = []
    for matrix in policy:
        extra_inputs = layers[-1].shape[1] + 1 - matrix.rows if layers else 0
        layer = np.insert(matrix.array(), [matrix.rows - 1] * extra_inputs, 0, axis=0)
        layers.append(np.pad(layer, ((0, 0), (0, -matrix.columns % BLOCK))))
    return layers


def _texts(values: Iterable[Value]) -> str:
    """Whatever a user's text holds, it stays text."""
    escaped = (re.sub(rb"[^\w .,+-]", lambda byte: b"\\%03o" % ord(byte[0]), str(each).encode()) for each in values)
    return ", ".join(f'"{text.decode()}"' for text in escaped)


def _wrapped(values: Iterable[object]) -> str:
    return textwrap.fill(", ".join(map(str, values)), 110, subsequent_indent="    ", break_on_hyphens=False)


def _singles(values: Singles) -> str:
    return "    " + _wrapped(f"{value!s}f" for value in values)


class _Translator:
    """A rule as a C expression over `setting`."""

    def __init__(self, law: Law, rule: Expression) -> None:
        self._law, self._rule = law, rule

    def text(self, node: ast.expr) -> str:
        match node:
            case ast.Name(id="true" | "false" as word):
                return str(int(word == "true"))
            case ast.Name(id=name) if not _labels(self._law, name):
                return f"setting[{self._law.space.column[name]}]"
            case ast.Constant(value=int() | float() as number):
                return repr(float(number))
            case ast.UnaryOp(op=operator, operand=operand):
                return _OPERATORS[type(operator)].format(self.text(operand))
            case ast.BinOp(left=left, op=operator, right=right):
                return _OPERATORS[type(operator)].format(self.text(left), self.text(right))
            case ast.BoolOp(op=operator, values=values):
                return functools.reduce(_OPERATORS[type(operator)].format, map(self.text, values))
            case ast.Compare(left=left, ops=operators, comparators=others):
                links = map(self._comparison, operators, [left, *others], others)
                return functools.reduce(_OPERATORS[ast.And].format, links)
            case ast.IfExp(test=test, body=body, orelse=other):
                return f"({self.text(test)} ? {self.text(body)} : {self.text(other)})"
            case ast.Call(func=ast.Name(id=name), args=arguments):
                first, *rest = map(self.text, arguments)
                call = _FUNCTIONS.get(name, name)
                return functools.reduce(f"{call}({{}}, {{}})".format, rest, first) if rest else f"{call}({first})"
        raise InputError(f"the rule {self._rule} uses text in a way that C cannot; export --format csv instead")

    def _comparison(self, operator: ast.cmpop, left: ast.expr, right: ast.expr) -> str:
        for knob, label in ((left, right), (right, left)):
            match operator, knob, label:
                case ast.Eq() | ast.NotEq(), ast.Name(id=name), ast.Constant(value=str() as text):
                    labels = _labels(self._law, name)
                    index = labels.index(text) if text in labels else "LAW_UNKNOWN"
                    return _OPERATORS[type(operator)].format(f"setting[{self._law.space.column[name]}]", index)
        return _OPERATORS[type(operator)].format(self.text(left), self.text(right))
