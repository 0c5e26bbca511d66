"""Fits beside R's glm, and their scores beside pROC."""

import numpy as np
import polars as pl
import pytest

import liftkit as lk

CASES = {
    "glm_loan.json": ("loan_data.csv.gz", "outcome", {"positive": "default"}),
    "glm_grus.json": ("grus_paid_accounts.csv", "paid_account", {}),
    "glm_bank_full.json": ("bank-full.csv", "y", {}),
    "glm_telco.json": ("Telco-Customer-Churn.csv", "Churn", {"missing": "drop"}),
}


def assert_matches_glm(model, glm):
    def squeezed(name):
        return name.replace("=", "").replace(" ", "").lower().strip("()")

    assert [squeezed(term) for term in model.terms["term"]] == [squeezed(each["term"]) for each in glm["coef"]]
    for column, key in (("estimate", "estimate"), ("std_error", "se_at_mle")):
        np.testing.assert_allclose(model.terms[column], np.array([each[key] for each in glm["coef"]], float), rtol=1e-6)
    summary = model.summary
    assert (summary.n, summary.events) == (glm["n"], glm["events"])
    assert (summary.log_likelihood, summary.aic, summary.bic) == pytest.approx(
        (glm["loglik"], glm["aic"], glm["bic"]), rel=1e-9
    )
    assert summary.pseudo_r2 == pytest.approx(1 + 2 * glm["loglik"] / glm["null_deviance"])


def assert_matches_metrics(metrics, expected):
    row = metrics.row(0, named=True)
    assert [row["auc_low"], row["auc_high"]] == pytest.approx(expected["delong_ci95"], abs=1e-8)
    for name in ("auc", "brier", "tp", "fp", "fn", "tn"):
        assert row[name] == pytest.approx(expected[name], abs=1e-8)


@pytest.mark.parametrize("case", CASES)
def test_fit_and_scores_match_r(public, reference, case):
    glm, (name, outcome, options) = reference(case), CASES[case]
    path = public / "models" / name
    model = lk.logistic(path, outcome, glm["formula"].split(" ~ ")[1].split(" + "), **options)
    assert_matches_glm(model, glm)

    rows = pl.read_csv(path, infer_schema=False, separator=";" if "bank" in name else ",")
    if glm["rows_dropped"]:
        rows = rows.filter(pl.col("TotalCharges") != " ")
    scores = model.predict(rows)
    assert scores[:5].to_list() == pytest.approx(glm["first5_fitted"], rel=1e-8)
    assert_matches_metrics(
        lk.evaluate(outcome=rows[outcome], score=scores, positive=options.get("positive")), glm["in_sample"]
    )


def test_grus_split(public, reference):
    rows = pl.read_csv(public / "models/grus_paid_accounts.csv")
    train, test = rows.filter(book_split="train"), rows.filter(book_split="test")
    model = lk.logistic(train, "paid_account", exclude="book_split")
    assert_matches_glm(model, reference("glm_grus_book_train.json"))
    metrics = lk.evaluate(test.with_columns(model.predict(test)), "paid_account", "score")
    assert_matches_metrics(metrics, reference("grus_book_test_eval.json"))
    assert metrics.select("precision", "recall").row(0) == (0.75, 0.8)


def test_telco_by_default(public):
    notes = " ".join(lk.logistic(public / "models/Telco-Customer-Churn.csv", "Churn").notes)
    assert "'customerID' is left out" in notes and "'TotalCharges' is null in 11 rows" in notes


def test_one_table_saved_two_ways_gives_one_model(public):
    tabs, semicolons = (
        lk.logistic(public / f"models/marketing_campaign{suffix}.csv", "Response") for suffix in ("", "_semicolon_bom")
    )
    assert tabs == semicolons
    assert "Dt_Customer" in tabs.terms["term"] and "ID" not in tabs.terms["term"]


def test_endometrial_separation(public):
    model = lk.logistic(public / "models/endometrial.csv", "HG")
    assert [note.split(":")[0] for note in model.notes if "Separation" in note] == ["Separation in 'NV'"]


def column(rows, key):
    return np.array([row[key] for row in rows])


def test_firth_matches_logistf(public, reference):
    expected = reference("firth_endometrial.json")["coef"]
    terms = lk.logistic(public / "models/endometrial.csv", "HG", firth=True).terms
    for ours, theirs, tolerance in (
        ("estimate", "estimate", 1e-6),
        ("std_error", "se_logistf", 1e-6),
        ("estimate_low", "profile_lo", 1e-5),
        ("estimate_high", "profile_hi", 1e-5),
        ("p_value", "p_plr", 1e-5),
    ):
        np.testing.assert_allclose(terms[ours], column(expected, theirs), rtol=tolerance)


def test_multinomial_matches_nnet(public, reference):
    expected = reference("multinomial_hsbdemo.json")
    rows = pl.read_csv(public / "models/ucla_hsbdemo.csv").cast({"ses": pl.Enum(["low", "middle", "high"])})
    model = lk.multinomial(rows, "prog", ["ses", "write"], reference="academic")
    in_our_order = sorted(expected["coef"], key=lambda row: row["class"])
    assert model.terms["class"].to_list() == column(in_our_order, "class").tolist()
    np.testing.assert_allclose(model.terms["estimate"], column(in_our_order, "estimate"), atol=1e-4)
    np.testing.assert_allclose(model.terms["std_error"], column(in_our_order, "se"), atol=1e-4)
    assert (model.summary.log_likelihood, model.summary.aic) == pytest.approx((expected["loglik"], expected["aic"]))


def test_ordinal_matches_clm(public, reference):
    expected = reference("ordinal_ologit.json")
    model = lk.ordinal(public / "models/ucla_ologit.csv", "apply", order=expected["levels"])
    assert model.terms["term"].to_list() == column(expected["coef"], "term").tolist()
    np.testing.assert_allclose(model.terms["estimate"], column(expected["coef"], "estimate"), rtol=1e-6)
    np.testing.assert_allclose(model.terms["std_error"], column(expected["coef"], "se"), rtol=1e-6)
    assert (model.summary.log_likelihood, model.summary.aic) == pytest.approx((expected["loglik"], expected["aic"]))


@pytest.mark.parametrize("kernel", ["linear", "rbf"])
def test_svm_matches_svc(public, reference, kernel):
    path = public / "models/grus_paid_accounts.csv"
    model = lk.svm(path, "paid_account", ["experience", "salary"], kernel=kernel)
    np.testing.assert_allclose(model.decision(path), reference("svc_grus.json")[kernel]["decision_values"], atol=1e-4)


@pytest.mark.parametrize("solver", ["gradient", "sgd"])
def test_other_solvers_reach_the_fit_of_r(public, reference, solver):
    expected = reference("glm_bank_full.json")["coef"]
    terms = lk.logistic(public / "models/bank-full.csv", "y", exclude="duration", solver=solver).terms
    assert (np.abs(terms["estimate"] - column(expected, "estimate")) / column(expected, "se_at_mle")).max() < 0.01
    np.testing.assert_allclose(terms["std_error"], column(expected, "se_at_mle"), rtol=1e-3)
