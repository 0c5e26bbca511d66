"""Logistic fits on synthetic rows."""

import numpy as np
import polars as pl

import liftkit as lk
from benchmarks.timing import Contender, Workload

_ROWS = 1_000_000
_LEVELS = (2, 4, 7, 12, 24, 50, 100, 200)


def _table(numbers, levels=()):
    random = np.random.default_rng(0)
    x = random.normal(size=(_ROWS, numbers)) + random.normal(size=(_ROWS, 1))
    log_odds = x @ random.normal(0, 0.15, numbers) - 2
    columns = {f"x{place}": np.ascontiguousarray(x[:, place]) for place in range(numbers)}
    for size in levels:
        shares = 1 / np.sqrt(np.arange(1, size + 1))
        codes = random.choice(size, _ROWS, p=shares / shares.sum())
        log_odds += random.normal(0, 0.3, size)[codes]
        names = pl.Series([f"level {code:03d}" for code in range(size)])
        columns[f"c{size}"] = names.cast(pl.Enum(names)).gather(codes)
    return pl.DataFrame(columns).with_columns(y=(random.random(_ROWS) < 1 / (1 + np.exp(-log_odds))).astype(np.int64))


def _check(ours, theirs):
    """Estimates within a hundredth of a standard error, and standard errors, if given, within 0.1%."""
    estimates, errors = theirs
    np.testing.assert_array_less(np.abs(ours["estimate"] - estimates) / ours["std_error"], 0.01)
    if errors is not None:
        np.testing.assert_allclose(errors, ours["std_error"], rtol=1e-3)


def _ours(table):
    return Contender(lambda: lk.logistic(table, "y").terms)


def _glum(**options):
    from glum import GeneralizedLinearRegressor

    return GeneralizedLinearRegressor(family="binomial", alpha=0, robust=False, **options)


def numbers():
    import statsmodels.api as sm
    from sklearn.linear_model import LogisticRegression

    table = _table(30)
    x, y = table.drop("y").to_pandas(), table["y"].to_numpy()

    def glum():
        model = _glum(gradient_tol=1e-5).fit(x, y, store_covariance_matrix=True)
        return np.append(model.intercept_, model.coef_), model.std_errors()

    def scikit_learn(solver):
        model = LogisticRegression(C=np.inf, solver=solver, tol=1e-7, max_iter=1000).fit(x, y)
        chance = model.predict_proba(x)[:, 1]
        root = np.sqrt(chance * (1 - chance))
        scaled = x.to_numpy() * root[:, None]
        edge = root @ scaled
        information = np.block([[root @ root, edge], [edge[:, None], scaled.T @ scaled]])
        return np.append(model.intercept_, model.coef_), np.sqrt(np.diag(np.linalg.inv(information)))

    def statsmodels():
        result = sm.Logit(y, sm.add_constant(x)).fit(disp=False)
        return result.params.to_numpy(), result.bse.to_numpy()

    peers = {
        "glum": Contender(glum),
        "scikit-learn lbfgs": Contender(lambda: scikit_learn("lbfgs")),
        "scikit-learn newton-cholesky": Contender(lambda: scikit_learn("newton-cholesky")),
        "statsmodels": Contender(statsmodels),
    }
    return Workload("logistic, 1M rows, 30 correlated numbers, with standard errors", 3, _ours(table), peers, _check)


def categories():
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder

    table = _table(15, _LEVELS)
    x, y = table.drop("y").to_pandas(), table["y"].to_numpy()

    def glum():
        model = _glum(drop_first=True, gradient_tol=1e-6).fit(x, y)
        return np.append(model.intercept_, model.coef_), None

    def scikit_learn():
        encoder = make_column_transformer(
            ("passthrough", x.columns[:15]), (OneHotEncoder(drop="first"), x.columns[15:])
        )
        model = make_pipeline(encoder, LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-7)).fit(x, y)[-1]
        return np.append(model.intercept_, model.coef_), None

    peers = {"glum": Contender(glum), "scikit-learn newton-cholesky": Contender(scikit_learn)}
    return Workload("logistic, 1M rows, 15 numbers and 8 categories (399 levels)", 5, _ours(table), peers, _check)
