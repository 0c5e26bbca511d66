"""The tables on which models are compared: seven public sets, and a large synthetic one."""

import numpy as np
import polars as pl

from benchmarks.coverage.logs import PUBLIC

# For each set: its file, its separator, its outcome with the event's label, and the ids and leaks to leave out.
PUBLIC_SETS = {
    "marketing_campaign": ("marketing_campaign.csv", "\t", "Response", 1, ["ID"]),
    "Telco": ("Telco-Customer-Churn.csv", ",", "Churn", "Yes", ["customerID"]),
    "bank_churn": ("bank_churn.csv", ",", "Exited", 1, []),
    "online_shoppers": ("online_shoppers.csv", ",", "Revenue", 1, []),
    "coupons": ("coupons.csv", ";", "Y", 1, []),
    "bank-full": ("bank-full.csv", ";", "y", "yes", ["duration"]),
    "Hillstrom": ("hillstrom.csv", ",", "visit", 1, ["conversion", "spend"]),
}


def public_set(name):
    """The features, as numbers and text, and whether each row is an event."""
    file, separator, outcome, event, left_out = PUBLIC_SETS[name]
    rows = pl.read_csv(PUBLIC / "models" / file, separator=separator, infer_schema_length=None, null_values=" ")
    if "Dt_Customer" in rows.columns:
        rows = rows.with_columns(pl.col("Dt_Customer").str.to_date("%d-%m-%Y").to_physical())
    return rows.drop(outcome, *left_out), (rows[outcome] == event).to_numpy()


def curved_rows(rows, seed):
    """Synthetic: 16 numbers and 4 categories, with curves, steps, four interactions and some noise columns."""
    effects, random = np.random.default_rng(0), np.random.default_rng(seed)
    x = random.normal(size=(16, rows))
    x[1] = 0.6 * x[0] + 0.8 * x[1]
    sizes = [3, 8, 25, 60]
    codes = [random.choice(size, rows, p=(odds := 1 / np.arange(2, size + 2)) / odds.sum()) for size in sizes]
    log_odds = -2.6 + 0.5 * x[0] + 0.3 * x[1] ** 2 + 0.5 * np.sin(2 * x[2]) + 0.6 * (x[3] > 0.7) - 0.4 * np.abs(x[4])
    log_odds += 0.4 * np.tanh(2 * x[5]) + 0.1 * x[6] + 0.4 * x[7] * x[8] + 0.8 * (x[0] > 0.3) * (x[9] < -0.4)
    log_odds += x[10] * effects.normal(0, 0.3, 8)[codes[1]] + 0.7 * (codes[0] == 1) * (x[11] > 0) * (x[5] < 0.5)
    log_odds += sum(effects.normal(0, 0.3, size)[each] for size, each in zip(sizes[:3], codes, strict=False))
    x[4:7] = np.exp(x[4:7])  # skewed, as spend is
    numbers = {f"x{place}": each for place, each in enumerate(x)}
    levels = {f"c{place}": pl.Series(each).cast(pl.String).cast(pl.Categorical) for place, each in enumerate(codes)}
    return pl.DataFrame(numbers | levels), random.random(rows) < 1 / (1 + np.exp(-log_odds))
