"""The HTML report."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from whyfit.report.plots import as_svg
from whyfit.report.sections import Section


def render(subject: str, summary: Sequence[tuple[str, str]], sections: Sequence[Section]) -> str:
    """The verdict and the next steps come first. A line of the summary without a label goes on from the one before."""
    entries = list[tuple[str, list[str]]]()
    for label, text in summary:
        entries += [(label, [])] * bool(label or not entries)
        entries[-1][1].append(text)
    lead = [entry for entry in entries if entry[0] in ("Verdict", "Next")]
    environment = Environment(loader=PackageLoader("whyfit.report", "."), autoescape=True, trim_blocks=True)
    environment.filters["svg"] = lambda plot: Markup(as_svg(plot))
    blocks = lead, [entry for entry in entries if entry not in lead]
    return environment.get_template("page.html").render(subject=subject, blocks=blocks, sections=sections)
