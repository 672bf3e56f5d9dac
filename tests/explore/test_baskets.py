import gzip
import json
import re

import numpy as np
import pandas as pd
import polars as pl
import pytest
from mlxtend.frequent_patterns import apriori, association_rules, fpgrowth
from mlxtend.preprocessing import TransactionEncoder

from whyfit.core.errors import InputError
from whyfit.explore.baskets.mining import baskets

NAMES = np.array(["whole milk", "bread", "tea", "jam", "crème", "eggs", "rice", "soap", "NA", "oil", "figs", "salt"])


def shop(n_baskets=200, seed=0, planted=True):
    """Independent items, except that most who buy tea buy jam."""
    random = np.random.default_rng(seed)
    flags = random.random((n_baskets, len(NAMES))) < np.linspace(0.45, 0.05, len(NAMES))
    flags[:, 3] |= planted & flags[:, 2] & (random.random(n_baskets) < 0.8)
    return [random.permutation(NAMES[row]).tolist() for row in flags if row.any() or not planted]


def flags_of(lists):
    encoder = TransactionEncoder()
    return pd.DataFrame(encoder.fit_transform(lists), columns=encoder.columns_)


def lines(cells, separator=","):
    return "".join(separator.join(map(str, row)) + "\n" for row in cells)


def supports(found):
    return {frozenset(items): support for items, _, _, support in found.itemsets.iter_rows()}


LISTS = shop()
WIDTH = max(map(len, LISTS))
PADDED = [basket + [""] * (WIDTH - len(basket)) for basket in LISTS]
ROWS = [(order, item) for order, basket in enumerate(LISTS) for item in basket]


@pytest.fixture
def mine(tmp_path):
    def mine(content, **options):
        (path := tmp_path / "baskets").write_bytes(content if isinstance(content, bytes) else content.encode())
        return baskets(path, support=0.03, **options)

    return mine


@pytest.fixture(scope="module")
def expected():
    return supports(baskets(LISTS, support=0.03))


@pytest.mark.parametrize("miner", [apriori, fpgrowth])
def test_item_sets_and_rules_are_mlxtends(miner):
    found, itemsets = baskets(LISTS, support=0.02, confidence=0.31), miner(flags_of(LISTS), 0.02, use_colnames=True)
    assert supports(found) == pytest.approx(dict(zip(itemsets["itemsets"], itemsets["support"], strict=True)))
    theirs = association_rules(itemsets, min_threshold=0.31).set_index(["antecedents", "consequents"])
    theirs = theirs[["support", "confidence", "lift"]].to_dict("index")
    assert len(found.rules) == len(theirs)
    for rule in found.rules.iter_rows(named=True):
        other = theirs.pop((frozenset(rule["antecedent"]), frozenset(rule["consequent"])))
        assert {name: rule[name] for name in other} == pytest.approx(other)


FORMS = {
    "commas": lines(LISTS),
    "semicolons": lines(LISTS, ";"),
    "tabs": lines(LISTS, "\t"),
    "spaces around": lines(LISTS, " , "),
    "quotes": lines(([f'"{item}"' for item in basket] for basket in LISTS), ", "),
    "padded": lines(PADDED).replace("\n", "\r\n").encode("cp1252"),
    "numbered columns": lines([[f"Item {i + 1}" for i in range(WIDTH)], *PADDED]),
    "titles and comments": f"Sales, March\n\n{lines(LISTS)}\n# the end\n",
    "repeats": lines(basket + basket[:1] for basket in LISTS),
    "other case": lines(LISTS).replace("bread", "Bread", 3),
    "ids": lines([f"T{i}", *basket] for i, basket in enumerate(LISTS)),
    "lines in quotes": lines([f'"{",".join(basket)}"'] for basket in LISTS),
    "ids under a header": lines([["id", "items"], *([i, *basket] for i, basket in enumerate(LISTS))]),
    "sizes": lines([len(basket), *padded] for basket, padded in zip(LISTS, PADDED, strict=True)),
    "JSON": json.dumps(LISTS, indent=1),
    "JSON Lines": "\n".join(map(json.dumps, LISTS)),
    "gzip": gzip.compress(lines(LISTS).encode("utf-16")),
    "flags": flags_of(LISTS).astype(int).to_csv(index_label="order"),
    "true and false": flags_of(LISTS).to_csv(index=False, sep=";"),
}


@pytest.mark.parametrize("form", FORMS)
def test_a_file_gives_the_same_however_it_is_saved(mine, expected, form):
    assert supports(mine(FORMS[form])) == expected


def test_a_sheet_and_tables_in_memory_give_the_same(tmp_path, expected):
    pd.DataFrame(PADDED).to_excel(tmp_path / "shop.xlsx", header=False, index=False, engine="xlsxwriter")
    rows = pl.DataFrame([*ROWS, (None, "tea"), ROWS[0]], ["order", "item"], orient="row").sample(fraction=1, seed=0)
    for data, options in [
        (tmp_path / "shop.xlsx", {}),
        (flags_of(LISTS), {}),
        (rows, {"order": "Order", "item": "item"}),
        (pl.DataFrame({"items": LISTS}), {"item": "items"}),
        (pd.Series(LISTS), {}),
        (map(set, LISTS), {}),
    ]:
        assert supports(baskets(data, support=0.03, **options)) == expected


def test_numbers_between_spaces_and_baskets_of_one_size_are_baskets(mine):
    lists = [np.random.default_rng(seed).choice(9, 3, replace=False).tolist() for seed in range(100)]
    assert supports(mine(lines(lists, " "))) == supports(baskets(lists, support=0.03))


@pytest.mark.parametrize(
    "rows",
    [
        [("order", "item"), *ROWS],
        [("order", "item"), *ROWS[:6]],
        ROWS,
        [("V1", "V2"), *ROWS],
        [(order, NAMES.tolist().index(item)) for order, item in ROWS],
        [("order", "item", "note", "gift"), *((*row, "a" * (i % 2), "b" * (i % 3 == 0)) for i, row in enumerate(ROWS))],
        [("order", "items"), *((i, f'"{",".join(basket)}"') for i, basket in enumerate(LISTS))],
    ],
)
def test_a_table_is_not_mined_as_lines(mine, rows):
    with pytest.raises(InputError, match="--order COLUMN --item COLUMN"):
        mine(lines(rows))


def test_a_planted_rule_leads_and_its_padded_forms_are_redundant():
    found = baskets(shop(5000))
    real = found.rules.filter(status="real")
    assert sorted(real.select("antecedent", "consequent").rows()) == [(["jam"], ["tea"]), (["tea"], ["jam"])]
    assert real.equals(found.rules.head(2))
    padded = found.rules.filter(pl.col("antecedent") == ["bread", "tea"], pl.col("consequent") == ["jam"])
    assert padded["status"].to_list() == ["redundant"]
    assert (found.diagnosis.verdict, found.diagnosis.metrics["real_rules_holding"].value) == ("good", 1)
    assert "The support was chosen" in str(found)


@pytest.mark.parametrize("seed", range(10))
def test_independent_items_have_no_real_rules(seed):
    found = baskets(shop(3000, seed, planted=False))
    assert len(found.rules) > 500
    assert (found.diagnosis.verdict, set(found.rules["status"])) == ("no_signal", {"unproven"})
    assert found.diagnosis.score.value < 0.15


def test_an_explosion_is_refused_with_ways_that_work():
    lists = LISTS + [[f"part {i}" for i in range(60)]] * 5
    with pytest.raises(InputError, match="over 1,000,000 item sets") as refusal:
        baskets(lists, support=0.01)
    support, max_size = re.findall(r"--support (\S+) or --max-size (\d)", str(refusal.value))[0]
    assert len(baskets(lists, support=float(support)).rules)
    assert len(baskets(lists, support=0.01, max_size=int(max_size)).rules)


def test_items_that_always_come_together_limit_the_size():
    assert baskets([[*range(40)]] * 50).itemsets["size"].max() == 2


def test_a_support_that_nothing_reaches_gives_empty_tables():
    found = baskets(LISTS, support=1)
    assert (len(found.itemsets), len(found.rules), found.rules["antecedent"].dtype) == (0, 0, pl.List(pl.String))
    assert "Leave out --support" in found.diagnosis.to_html()


@pytest.mark.parametrize(
    ("data", "options", "message"),
    [
        ([], {}, "no item"),
        (["tea", "jam"], {}, "must be a list"),
        ([[["tea"]]], {}, "a text or a number"),
        ([["tea", "jam"]], {}, "only one basket"),
        ([["tea"], ["jam"]], {}, "No basket has two"),
        (LISTS, {"support": 5}, "share of the baskets"),
        (LISTS, {"confidence": float("nan")}, "share from 0 to 1"),
        (LISTS, {"max_size": 0}, "1 or more"),
        (LISTS, {"order": "id"}, "needs --item"),
        ({"id": [1, 1], "what": ["a", "b"]}, {}, "--order COLUMN"),
        ({"id": [1, 1], "what": ["a", "b"]}, {"item": "what"}, "--order COLUMN"),
        ({"id": [1, 1], "what": ["a", "b"]}, {"order": "id", "item": "waht"}, "Did you mean 'what'"),
    ],
)
def test_bad_input_is_named(data, options, message):
    with pytest.raises(InputError, match=message):
        baskets(data, **options)


def test_rows_without_an_order_make_no_basket(mine, expected):
    rows = [("order", "item"), *ROWS[:9], ("n/a", "tea"), ("n/a", "jam"), ("", "oil"), *ROWS[9:]]
    assert supports(mine(lines(rows), order="order", item="item")) == expected


@pytest.mark.parametrize("text", ["bread,milk\nbread,tea,jam,eggs\nmilk,tea,jam,oil\nbread,milk,tea,jam", "a,b\na,b"])
def test_a_few_baskets_are_no_table_and_prove_nothing(mine, text):
    diagnosis = mine(text).diagnosis
    assert (diagnosis.rows["baskets"], diagnosis.verdict) == (text.count("\n") + 1, "cannot_tell")


def test_an_open_quote_is_refused(mine):
    with pytest.raises(InputError, match=r"Line 2 .* opens a quote"):
        mine('tea,jam\n"tea,bread\nrice,tea\n')
