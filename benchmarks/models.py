"""Fits and scoring on synthetic rows."""

import numpy as np
import polars as pl

import liftkit as lk
from benchmarks.timing import Contender, Workload

_ROWS = 1_000_000
_CHECKED = 20_000  # rows whose probabilities must agree
LEVELS = (2, 4, 7, 12, 24, 50, 100, 200)


def customer_table(numbers, levels=(), rows=_ROWS):
    random = np.random.default_rng(0)
    x = random.normal(size=(rows, numbers)) + random.normal(size=(rows, 1))
    log_odds = x @ random.normal(0, 0.15, numbers) - 2
    columns = {f"x{place}": np.ascontiguousarray(x[:, place]) for place in range(numbers)}
    for size in levels:
        shares = 1 / np.sqrt(np.arange(1, size + 1))
        codes = random.choice(size, rows, p=shares / shares.sum())
        log_odds += random.normal(0, 0.3, size)[codes]
        names = pl.Series([f"level {code:03d}" for code in range(size)])
        columns[f"c{size}"] = names.cast(pl.Enum(names)).gather(codes)
    return pl.DataFrame(columns).with_columns(y=(random.random(rows) < 1 / (1 + np.exp(-log_odds))).astype(np.int64))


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

    table = customer_table(30)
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

    table = customer_table(15, LEVELS)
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


def _same_probabilities(ours, theirs):
    np.testing.assert_allclose(theirs, ours, atol=1e-4)


def _standardised(x):
    """The peers' own encoding, which is timed with their fit."""
    import pandas as pd
    from sklearn.preprocessing import StandardScaler

    return StandardScaler().fit_transform(pd.get_dummies(x, drop_first=True, dtype=float))


def penalised(l1, l2, levels=()):
    from glum import GeneralizedLinearRegressor
    from sklearn.linear_model import LogisticRegression

    table = customer_table(15 if levels else 30, levels)
    x, y = table.drop("y").to_pandas(), table["y"].to_numpy()
    mix = {"l1_ratio": l1 / (l1 + l2)}

    def glum():
        options = {"scale_predictors": True, "drop_first": True, "gradient_tol": 1e-5}
        return GeneralizedLinearRegressor(family="binomial", alpha=l1 + l2, **mix, **options).fit(x, y)

    def scikit_learn(solver, tol):
        def fit():
            scaled = _standardised(x)
            model = LogisticRegression(C=1 / (len(y) * (l1 + l2)), **mix, solver=solver, tol=tol, max_iter=1000)
            return model.fit(scaled, y), scaled[:_CHECKED]

        return Contender(fit, lambda result: result[0].predict_proba(result[1])[:, 1])

    peers = {"glum": Contender(glum, lambda model: model.predict(x[:_CHECKED]))}
    if not levels:  # scaled dummies are dense, and take scikit-learn gigabytes
        solvers = {"saga": 1e-4} if l1 else {"lbfgs": 1e-6, "newton-cholesky": 1e-6}
        peers |= {f"scikit-learn {solver}": scikit_learn(solver, tol) for solver, tol in solvers.items()}
    ours = Contender(lambda: lk.logistic(table, "y", l1=l1, l2=l2), lambda model: model.predict(table[:_CHECKED]))
    name = "elastic net" if l1 and l2 else "lasso" if l1 else "ridge"
    shape = "15 numbers and 8 categories" if levels else "30 correlated numbers"
    return Workload(f"{name}, 1M rows, {shape}", 2, ours, peers, _same_probabilities)


def cross_validated():
    from glum import GeneralizedLinearRegressorCV
    from sklearn.metrics import log_loss

    table = customer_table(30, rows=400_000)
    train, test = table[:200_000], table[200_000:]
    x, y = train.drop("y").to_pandas(), train["y"].to_numpy()

    def glum():
        path = {"n_alphas": 21, "min_alpha_ratio": 1e-4, "cv": 5, "n_jobs": -1}
        return GeneralizedLinearRegressorCV(family="binomial", l1_ratio=1, scale_predictors=True, **path).fit(x, y)

    ours = Contender(lambda: lk.logistic(train, "y", l1="cv"), lambda model: log_loss(test["y"], model.predict(test)))
    peer = Contender(glum, lambda model: log_loss(test["y"], model.predict(test.drop("y").to_pandas())))
    title = "lasso by 5-fold cross-validation, 200,000 rows, 30 numbers"
    return Workload(title, 2, ours, {"glum": peer}, _same_probabilities)


def multinomial(classes, rows):
    from sklearn.linear_model import LogisticRegression

    random, table = np.random.default_rng(1), customer_table(20, rows=rows).drop("y")
    utilities = table.to_numpy() @ random.normal(0, 0.15, (20, classes)) + random.gumbel(size=(rows, classes))
    x, y = table.to_pandas(), utilities.argmax(axis=1)
    table = table.with_columns(y=y)
    peers = {
        f"scikit-learn {solver}": Contender(
            lambda solver=solver: LogisticRegression(C=np.inf, solver=solver, tol=1e-6, max_iter=1000).fit(x, y),
            lambda model: model.predict_proba(x[:_CHECKED]),
        )
        for solver in ("lbfgs", "newton-cholesky")
    }
    ours = Contender(lambda: lk.multinomial(table, "y"), lambda model: model.predict(table[:_CHECKED]))
    title = f"multinomial, {rows:,} rows, 20 numbers, {classes} classes (peers: no standard errors)"
    return Workload(title, 2, ours, peers, _same_probabilities)


def ordinal():
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    random, table = np.random.default_rng(1), customer_table(10, rows=100_000).drop("y")
    latent = table.to_numpy() @ random.normal(0, 0.3, 10) + random.logistic(size=table.height)
    x, y = table.to_numpy(), np.digitize(latent, [-2, -0.5, 0.5, 2])
    table = table.with_columns(y=y)
    peers = {
        "statsmodels": Contender(
            lambda: OrderedModel(y, x, distr="logit").fit(
                method="lbfgs", maxiter=500, pgtol=1e-6, factr=10, disp=False
            ),
            lambda result: result.predict(x[:_CHECKED]),
        ),
    }
    ours = Contender(lambda: lk.ordinal(table, "y", order=range(5)), lambda model: model.predict(table[:_CHECKED]))
    return Workload("ordinal, 100,000 rows, 10 numbers, 5 classes", 2, ours, peers, _same_probabilities)


def predict(levels=()):
    from sklearn.compose import make_column_transformer
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    table = customer_table(15 if levels else 30, levels).cast({pl.selectors.enum(): pl.String})
    x, y, count = table.drop("y").to_pandas(), table["y"].to_numpy(), 15 if levels else 30
    encoder = make_column_transformer(
        (StandardScaler(), x.columns[:count]), (OneHotEncoder(drop="first"), x.columns[count:])
    )
    peer = make_pipeline(encoder, LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-8))
    peer.fit(x[:100_000], y[:100_000])
    model = lk.logistic(table[:100_000], "y")
    title = f"`predict`, 1M rows, {'15 numbers and 8 text columns' if levels else '30 numbers'}"
    peers = {"scikit-learn pipeline": Contender(lambda: peer.predict_proba(x)[:, 1])}
    return Workload(title, 2, Contender(lambda: model.predict(table)), peers, _same_probabilities)
