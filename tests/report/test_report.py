import json
import shutil
import subprocess
from html.parser import HTMLParser

import polars as pl
import pytest

import whyfit
from tests.tables import customers


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.links, self.text = [], [], ""
        self.feed(html)

    def handle_starttag(self, tag, attributes):
        self.tags.append(tag)
        self.links += [value for name, value in attributes if name.endswith(("src", "href")) or name.startswith("on")]

    def handle_data(self, data):
        self.text += data


def test_the_page_has_its_plots_and_needs_nothing_else(classifier, regressor):
    for model, n_plots in [(classifier, 18), (regressor, 12)]:
        page = Page(model.diagnosis.to_html())
        assert page.tags.count("svg") == n_plots
        assert all(link.startswith("#") for link in page.links)
        assert all(text in page.text for _, text in model.diagnosis.summary)


def test_names_and_labels_stay_text():
    name, label = "<script>$x^$\x1b[2J", "<img src=x>"
    table = customers(150).rename({"price": name}).with_columns(pl.col("churn").replace("yes", label))
    diagnosis = whyfit.train(table, "churn", drop="spend").diagnosis
    page = Page(diagnosis.to_html())
    assert not {"script", "img"} & set(page.tags)
    assert "<script>$x^$" in page.text
    assert label in page.text
    assert "<script>$x^$\\x1b[2J alone" in str(diagnosis)
    assert Page(diagnosis._repr_html_()).tags == ["iframe"]


@pytest.mark.skipif(not shutil.which("chromium"), reason="needs Chromium")
def test_a_browser_finds_the_verdict_first_and_markup_as_text(tmp_path):
    table = customers(150).rename({"price": "</text></svg><img src=x>"})
    diagnosis = whyfit.train(table, "churn", drop="spend", model="linear").diagnosis
    diagnosis.save_html(path := tmp_path / "report.html")
    command = ["chromium", "--headless", "--no-sandbox", f"--user-data-dir={tmp_path}", "--dump-dom", path.as_uri()]
    page = Page(subprocess.run(command, capture_output=True, encoding="utf-8", check=True, timeout=120).stdout)
    assert ("img" in page.tags, "</text></svg><img src=x>" in page.text) == (False, True)
    assert page.tags.count("svg") == sum(len(section.plots) for section in diagnosis.sections)
    assert page.text.index("Verdict") < page.text.index("Next") < page.text.index("Score")
    assert path.stat().st_size < 1_500_000


def test_the_summary_fits_a_screen_and_the_dict_is_json(classifier):
    lines = str(classifier.diagnosis).splitlines()
    assert len(lines) < 20
    assert max(map(len, lines)) <= 110
    result = json.loads(json.dumps(classifier.diagnosis.to_dict(), allow_nan=False))
    assert {"metric", "score", "baselines", "verdict", "findings", "advice"} <= set(result)
    assert set(result["score"]) == set(result["baselines"]["constant"]) == {"value", "low", "high"}
