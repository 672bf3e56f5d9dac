"""The HTML report."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader
from markupsafe import Markup

from whyfit.report.plots import as_svg
from whyfit.report.sections import Section


def render(subject: str, summary: Sequence[tuple[str, str]], sections: Sequence[Section]) -> str:
    environment = Environment(loader=PackageLoader("whyfit.report", "."), autoescape=True, trim_blocks=True)
    environment.filters["svg"] = lambda plot: Markup(as_svg(plot))
    return environment.get_template("page.html").render(subject=subject, summary=summary, sections=sections)
