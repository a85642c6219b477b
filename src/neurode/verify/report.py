"""The HTML report of an information matrix test."""

from neurode.support.page import Block, Chart, KeyFigures, Page, Section, Table, Text
from neurode.support.plotting import report_figure
from neurode.verify.result import FAULTS, InformationMatrixTest, Part
from neurode.verify.settings import NULLS

_UNITS_SHOWN = 20
_COLUMNS = ("Statistic", "Rank", "p-value")
_EFFECT_SIZES = "Effect sizes of 0.1, 0.3 and 0.5 count as small, medium and large."


def page(result: InformationMatrixTest, subject: str, command: str) -> Page:
    figure, (ax,) = report_figure()
    result.plot(ax)
    headline = {
        "p-value": f"{result.p_value:.3g}",
        "Effect size": f"{result.effect_size:.2f}",
        "Observations": f"{result.observations:,}",
        "Weights": f"{result.parameters:,}",
    }
    evidence: list[Block] = [
        KeyFigures(headline),
        Text(f"The null hypothesis is that {NULLS[result.null]}. {_EFFECT_SIZES}"),
        Chart(figure, "The statistic for these data, among those for data simulated from the model."),
        Table(
            ["Part", *_COLUMNS, "A small p-value suggests that"],
            [[name, *_cells(part), FAULTS[name]] for name, part in result.parts.items()],
            "The parts are hints, since one fault often shows in several.",
        ),
    ]
    sections = [Section("Result", evidence)]
    if result.units:
        sections.append(Section("Units", [_units(result)]))
    if result.outer_product:
        others = {f"Stata: {name}": part for name, part in (result.stata or {}).items()}
        others["Outer product"] = result.outer_product
        caption = "These p-values come from the chi-square distribution, and have no say in the verdict."
        rows = [[name, *_cells(part)] for name, part in others.items()]
        sections.append(Section("As other tools give it", [Table(["Form", *_COLUMNS], rows, caption)]))
    title = f"Information matrix test of {subject}"
    return Page(title, result.verdict, sections, "bad" if result.rejected else "good", command)


def _units(result: InformationMatrixTest) -> Table:
    worst = sorted(result.units.items(), key=lambda item: (item[1].p_value, -item[1].statistic))
    failed = set(result.failed_units)
    rows = [
        [name, *_cells(part), "rejected" if name in failed else "not rejected"]
        for name, part in worst[:_UNITS_SHOWN]
    ]
    shown = (
        f"The worst {len(rows)} of {len(worst):,} units"
        if len(rows) < len(worst)
        else "All units, the worst first"
    )
    caption = (
        f"{shown}. Each test is of the weights into one unit, and the p-values allow for testing them all."
    )
    return Table(["Unit", *_COLUMNS, "Verdict"], rows, caption)


def _cells(part: Part) -> list[str]:
    return [f"{part.statistic:,.2f}", f"{part.rank:,}", f"{part.p_value:.3g}"]
