"""Generated tables that several tests share."""

from datetime import date, timedelta

import numpy as np
import polars as pl


def customers(n_rows=400, seed=0):
    """One column of each kind. `spend` and `churn` follow from `price`, `plan` and `comment`."""
    random = np.random.default_rng(seed)
    price, plan = random.uniform(5, 4000, n_rows).round(2), random.choice(["basic", "pro", "team plus"], n_rows)
    words = ["slow", "fine", "great", "late", "the", "service", "was", "again", "today", "very"]
    comment = [" ".join(random.choice(words, 6)) for _ in range(n_rows)]
    signal = price / 1000 + (plan == "pro") + np.array(["late" in text for text in comment])
    return pl.DataFrame(
        {
            "id": [f"C{1000 + row}" for row in range(n_rows)],
            "joined": [date(2023, 1, 1) + timedelta(int(days)) for days in random.integers(600, size=n_rows)],
            "city": random.choice(["Zürich", "São Paulo", "Oslo", "NA"], n_rows),
            "plan": plan,
            "price": price,
            "visits": [None if row % 9 == 0 else int(random.integers(40)) for row in range(n_rows)],
            "zip": random.choice(["01234", "90210", "00501"], n_rows),
            "comment": comment,
            "country": "CH",
            "spend": (100 * signal + random.normal(0, 30, n_rows)).round(1),
            "churn": np.where(signal + random.normal(0, 0.7, n_rows) > 3.2, "yes", "no"),
        }
    )


def noisy_line(n_rows, seed=0, noise=1.0, n_columns=3):
    random = np.random.default_rng(seed)
    X = random.normal(size=(n_rows, n_columns))
    columns = {f"x{i}": column for i, column in enumerate(X.T)}
    return pl.DataFrame(columns | {"y": X[:, 0] + noise * random.normal(size=n_rows)})
