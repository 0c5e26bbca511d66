"""The commands, given an amount or a model of one."""

import polars as pl
import pytest

import liftkit as lk
from tests.cli.conftest import table_of
from tests.conftest import ROOT

VOUCHER = ROOT / "datasets/voucher.csv"


def test_from_an_amount_to_a_page_and_a_list(run, tmp_path):
    money = "--cost 1 --value 0.3 --incrementality 0.5"
    done = run(f"target '{VOUCHER}' --outcome spend {money} --save-model model.json -o page.html")
    assert "by expected 'spend'" in done.stderr and "Cumulative value" in (tmp_path / "page.html").read_text("utf-8")
    run("select customers.csv --model model.json --salt a -o mail.csv")
    assert pl.read_csv(tmp_path / "mail.csv")["score"].min() == pytest.approx(1 / 0.15, rel=0.3)


def test_an_expected_amount_is_never_taken_for_a_probability(run, tmp_path):
    rows = pl.read_csv(VOUCHER).with_columns(pl.col("spend") / 1000, used=pl.col("spend") > 0)
    rows.write_csv(tmp_path / "rows.csv")
    run("fit rows.csv --kind two_part --outcome spend --exclude used -o model.json")
    chances = lk.load(tmp_path / "model.json").predict_parts(rows)["probability"]
    judged = run("evaluate rows.csv --outcome used --model model.json")
    assert "only its probability" in judged.stderr
    assert table_of(judged)["brier"].item() == pytest.approx(((chances - rows["used"].cast(pl.Float64)) ** 2).mean())
    assert "expected amounts" in run("gains rows.csv --outcome used --model model.json --value spend").stderr
