"""The confirmation runs: each case against stock and against its limits."""

from labagent.record import Record
from labagent.result import CaseResult, Estimate, Margin
from labagent_report import plots, words
from labagent_report.campaign.answer import is_worse, objective_name, with_unit
from labagent_report.page import Block, Cell, Row, Section, Table
from labagent_report.plots import Plot

MOST_ROWS, MOST_LIMITS = 50, 5


def section(record: Record) -> Section | None:
    result = record.result
    if not result.cases:
        return None
    name = "New setting" if result.verdict == "improved" else "Finalist"
    limits = list(dict.fromkeys(margin.limit for case in result.cases for margin in case.margins))
    # When they cannot all be seen at once, the tightest come first.
    cases = sorted(result.cases, key=_least_room) if len(result.cases) > Table.shown else result.cases
    blocks: list[Block] = [*_objective_plot(record, cases[:MOST_ROWS], name)]
    blocks += [_room_plot(limit, cases[:MOST_ROWS]) for limit in limits[:MOST_LIMITS]]
    blocks.append(_table(record, cases, limits, name))
    blocks += [_benches(record), _metrics(record, name)]
    has_stock = any(case.stock_metrics for case in cases)
    intro = "From the confirmation runs alone" + (", in which the setting and stock took turns." if has_stock else ".")
    intro += " Bars and brackets are 95% intervals."
    if limits:
        intro += " A limit holds when its mean margin does; the table gives margins in the limit's own units."
    if missing := len(record.problem.cases) - len(cases):
        intro += f" Confirmation ended before it reached {words.count(missing, 'other case')}."
    return Section("Each case", intro, blocks)


def _room(margin: Margin) -> Estimate:
    """In per cent of what is compared."""
    factor = 100 / (margin.scale or 1)
    return Estimate(
        margin.mean * factor, margin.interval and (margin.interval[0] * factor, margin.interval[1] * factor)
    )


def _least_room(case: CaseResult) -> float:
    return min((_room(margin).mean for margin in case.margins), default=float("inf"))


def _objective_plot(record: Record, cases: list[CaseResult], name: str) -> list[Plot]:
    objectives = {row: case.objective for row, case in enumerate(cases) if case.objective}
    stock = {row: case.stock_objective for row, case in enumerate(cases) if case.stock_objective is not None}
    if not objectives:
        return []
    traces = [plots.estimates(objectives, plots.BLUE, name=name)]
    if stock:
        traces.append(plots.dots(list(stock.values()), list(stock), plots.INK, "circle-open", 11, name="Stock"))
    caption = f"Objective: {words.better(record.problem.goal.minimize)}"
    labels = plots.rows([case.name for case in cases])
    return [Plot(caption, traces, plots.axis(objective_name(record)), labels, height=plots.height_of(len(cases)))]


def _room_plot(limit: str, cases: list[CaseResult]) -> Plot:
    margins = {row: margin for row, case in enumerate(cases) for margin in case.margins if margin.limit == limit}
    traces = [
        plots.estimates({row: _room(each) for row, each in margins.items() if each.holds == holds}, *look, name=label)
        for holds, label, look in ((True, "Holds", (plots.GREEN, "circle")), (False, "Broken", (plots.RED, "x")))
    ]
    return Plot(
        f"Room under {words.shorten(limit, 80)}",
        traces,
        plots.axis("margin; the limit is at 0", ticksuffix="%", rangemode="tozero"),
        plots.rows([case.name for case in cases]),
        {"shapes": [plots.rule("x", 0)]},
        plots.height_of(len(cases)),
    )


def _table(record: Record, cases: list[CaseResult], limits: list[str], name: str) -> Table:
    rows: list[Row] = []
    for case in cases:
        margins = {margin.limit: _margin_cell(margin) for margin in case.margins}
        objective = case.objective and _objective_cell(case.objective, is_worse(record, case))
        cells = [margins.get(limit, Cell("not read", tone="quiet")) for limit in limits]
        rows.append(
            [case.name, objective or words.NOTHING, words.number(case.stock_objective), *cells, str(case.pairs)]
        )
    return Table(["Case", f"{name}: {words.shorten(objective_name(record), 40)}", "Stock", *limits, "Repeats"], rows)


def _bracket(value: Estimate | Margin, digits: int = 4) -> str:
    return f"[{words.span(value.interval, digits)}]" if value.interval else ""


def _objective_cell(objective: Estimate, worse: bool) -> Cell:
    amount = words.number(objective.mean)
    return Cell(f"{amount}: worse than stock" if worse else amount, _bracket(objective), "warn" if worse else "")


def _margin_cell(margin: Margin) -> Cell:
    amount = words.number(abs(margin.mean), 3)
    if not margin.holds:
        return Cell(f"✗ broken by {amount}", _bracket(margin, 3), "bad")
    if margin.interval and margin.interval[0] >= 0:
        return Cell(f"✓ holds by {amount}", _bracket(margin, 3), "good")
    return Cell(f"✓ holds by {amount}, within the noise", _bracket(margin, 3), "warn")


def _benches(record: Record) -> Table:
    """In the objective's units: as a share of all benches' stock, a gain would be wrong where their levels differ."""
    rows: list[Row] = []
    for bench, gain in record.result.benches.items():
        amount, worse = words.number(gain.mean, 3), gain.interval and gain.interval[1] < 0
        cell = Cell(f"✗ {amount}: worse than its stock" if worse else amount, _bracket(gain, 3), "bad" if worse else "")
        rows.append([bench, cell])
    header = ["Bench", f"Gain over its own stock, in {words.shorten(objective_name(record), 40)}"]
    return Table(header, rows, "On each bench")


def _metrics(record: Record, name: str) -> Table:
    rows: list[Row] = []
    for case in record.result.cases:
        for metric, reading in case.metrics.items():
            stock = case.stock_metrics.get(metric)
            change = f"{(reading - stock) / abs(stock):+.1%}" if stock else words.NOTHING
            rows.append([case.name, with_unit(record, metric), words.number(reading), words.number(stock), change])
    return Table(["Case", "Metric", name, "Stock", "Change"], rows, "Every metric, beside stock", shown=0)
