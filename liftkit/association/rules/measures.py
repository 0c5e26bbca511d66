"""What a rule's counts say, each measure defined once."""

import math
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from liftkit.association.grouped_transactions import GroupedTransactions
from liftkit.association.rules import significance
from liftkit.association.rules.repeat_customers import design_effects, with_repeats
from liftkit.association.rules.rule_set import ANTECEDENT, SET, Rules
from liftkit.columns.names import as_names
from liftkit.engine.arrays import Array, Flags, Floats, Ints
from liftkit.engine.jit import kernel
from liftkit.errors import DataError
from liftkit.phrases import did_you_mean
from liftkit.stats.distributions import fisher_at_least
from liftkit.stats.intervals import wilson, z_value

PLAIN = ("count", "antecedent_count", "consequent_count", "support", "confidence", "lift", "lift_low", "lift_high")
DEFAULT = (*PLAIN, "adjusted_lift", "adjusted_lift_low", "adjusted_lift_high", "q_value")
AMOUNTS = ("amount", "basket_amount")
ALL = (
    *(*DEFAULT, "p_value", "expected_count", "excess", "coverage", "leverage", "conviction", "certainty", "zhang"),
    *("jaccard", "kulczynski", "cosine", "imbalance", "odds_ratio", "phi", "chi_squared", "fisher_p_value"),
    *("sub_rule_confidence", "improvement", "redundant"),
)
ON_SUB_RULES = {"sub_rule_confidence", "improvement", "redundant"}
_ON_EXPECTATION = {"adjusted_lift", "adjusted_lift_low", "adjusted_lift_high", "expected_count", "excess"}
_ON_REPEATS = {"customers", "lift_low", "lift_high", "adjusted_lift_low", "adjusted_lift_high", "excess"}
ON_TESTS = {"p_value", "q_value"}
LOWEST_FIRST = {"p_value", "q_value", "fisher_p_value", "adjusted_lift_high"}


def measure_names(measures: str | Sequence[str] | None, loaded: GroupedTransactions) -> list[str]:
    more = ("customers",) * loaded.has_customers + AMOUNTS * loaded.has_amounts
    groups = {"default": DEFAULT + more, "plain": PLAIN, "all": ALL + more}
    asked = ["default"] if measures is None else as_names(measures)
    names = list(dict.fromkeys(name for each in asked for name in groups.get(str(each), [each])))
    for name in names:
        check_measure(name, loaded)
    return names


def check_measure(name: str, loaded: GroupedTransactions) -> None:
    if name in AMOUNTS and not loaded.has_amounts:
        raise DataError(f"The measure {name!r} needs baskets loaded with amount=.")
    if name == "customers" and not loaded.has_customers:
        raise DataError(f"The measure {name!r} needs baskets loaded with customer=.")
    if name not in (*ALL, *AMOUNTS, "customers"):
        raise DataError(f"There is no measure {name!r}.{did_you_mean(str(name), ALL)} There are: {', '.join(ALL)}.")


def compute_measures(rules: Rules, names: Sequence[str]) -> Rules:
    """With the work done that these measures need beyond the counts."""
    if _ON_REPEATS.intersection(names):
        rules = with_repeats(rules)
    if ON_TESTS.intersection(names):
        rules = significance.with_tests(rules, keep_p="p_value" in names)
    if _ON_EXPECTATION.intersection(names):
        rules = significance.with_expectations(rules)
    if ON_SUB_RULES.intersection(names) and "sub_rule_confidence" not in rules.known:
        rules = rules.knowing(sub_rule_confidence=significance.best_sub_rules(rules))
    if set(AMOUNTS).intersection(names) and "amount" not in rules.known:
        wholes, of_rule = np.unique(rules.numbers[:, SET], return_inverse=True)
        own, everything = rules.population.holding.amounts(rules.sets, wholes)[of_rule].T
        rules = rules.knowing(amount=own, basket_amount=everything)
    return rules


class Measures:
    """Of `prepared` rules A -> B. A measure is computed when asked for, and is NaN where undefined."""

    _both: Floats
    _a: Floats
    _b: Floats

    def __init__(self, rules: Rules, level: float) -> None:
        self._rules, self._level, self._n = rules, level, float(rules.population.n_baskets)
        self._both, self._a, self._b = rules.counts()
        self._effects = design_effects(rules)

    def __getitem__(self, name: str) -> Array:
        with np.errstate(divide="ignore", invalid="ignore"):
            return self._rules.known[name] if name in self._rules.known else np.asarray(getattr(self, name))

    @property
    def count(self) -> Ints:
        return self._both.astype(np.int64)

    @property
    def customers(self) -> Ints:
        """Where nobody comes back."""
        return self.count

    @property
    def antecedent_count(self) -> Ints:
        return self._a.astype(np.int64)

    @property
    def consequent_count(self) -> Ints:
        return self._b.astype(np.int64)

    @property
    def support(self) -> Floats:
        return self._both / self._n

    @property
    def coverage(self) -> Floats:
        return self._a / self._n

    @property
    def confidence(self) -> Floats:
        return self._both / self._a

    @cached_property
    def lift(self) -> Floats:
        return self._both * self._n / (self._a * self._b)

    @cached_property
    def _lift_factor(self) -> Floats:
        """The interval is normal in log lift, with the delta method's variance."""
        reach = _log_lift_errors(self._both, self._a, self._b, self._n)
        reach *= z_value(self._level) * np.sqrt(self._effects)
        return np.asarray(np.exp(reach, out=reach))

    @property
    def lift_low(self) -> Floats:
        return self.lift / self._lift_factor

    @property
    def lift_high(self) -> Floats:
        high = self.lift * self._lift_factor
        if self._both.all():
            return high
        unseen = -math.log((1 - self._level) / 2) * design_effects(self._rules, shortfall=True)
        poisson_limit = _finite(unseen * self._n / (self._a * self._b))
        return np.where(self._both == 0, poisson_limit, high)

    @property
    def expected_count(self) -> Floats:
        return self._rules.known["expected"]

    @property
    def excess(self) -> Floats:
        return (self._both - self.expected_count) / self._effects

    @cached_property
    def adjusted_lift(self) -> Floats:
        return _finite(self._both / self.expected_count)

    @cached_property
    def _adjusted_interval(self) -> tuple[Floats, Floats]:
        trials = significance.trials(self._rules, self._a, self._b)
        share = self._both / trials
        low, high = wilson(share, trials / self._effects, self._level)
        if np.ndim(self._effects):
            high = wilson(share, trials / design_effects(self._rules, shortfall=True), self._level)[1]
        scale = _finite(np.divide(trials, self.expected_count, out=trials))
        # Rounding must not leave the estimate outside.
        np.minimum(np.multiply(low, scale, out=low), self.adjusted_lift, out=low)
        np.maximum(np.multiply(high, scale, out=high), self.adjusted_lift, out=high)
        return low, high

    @property
    def adjusted_lift_low(self) -> Floats:
        return self._adjusted_interval[0]

    @property
    def adjusted_lift_high(self) -> Floats:
        return self._adjusted_interval[1]

    @cached_property
    def _determinant(self) -> Floats:
        return self._both * self._n - self._a * self._b

    @property
    def leverage(self) -> Floats:
        return self._determinant / self._n**2

    @property
    def conviction(self) -> Floats:
        return self._a * (self._n - self._b) / (self._n * (self._a - self._both))

    @property
    def certainty(self) -> Floats:
        return self._determinant / (self._a * (self._n - self._b))

    @property
    def zhang(self) -> Floats:
        return np.asarray(
            self._determinant / np.maximum(self._both * (self._n - self._a), self._a * (self._b - self._both))
        )

    @property
    def jaccard(self) -> Floats:
        return self._both / (self._a + self._b - self._both)

    @property
    def kulczynski(self) -> Floats:
        return (self._both / self._a + self._both / self._b) / 2

    @property
    def cosine(self) -> Floats:
        return np.asarray(self._both / np.sqrt(self._a * self._b))

    @property
    def imbalance(self) -> Floats:
        return np.asarray(np.abs(self._a - self._b) / (self._a + self._b - self._both))

    @property
    def odds_ratio(self) -> Floats:
        neither = self._n - self._a - self._b + self._both
        return self._both * neither / ((self._a - self._both) * (self._b - self._both))

    @cached_property
    def phi(self) -> Floats:
        return np.asarray(self._determinant / np.sqrt(self._a * self._b * (self._n - self._a) * (self._n - self._b)))

    @property
    def chi_squared(self) -> Floats:
        return self._n * self.phi**2

    @property
    def fisher_p_value(self) -> Floats:
        return fisher_at_least(self._both, self._a, self._b, self._n)

    @property
    def improvement(self) -> Floats:
        """As in arules, over the sub-rules that the query's `min_confidence` admits."""
        best = self._rules.known["sub_rule_confidence"]
        return self.confidence - np.where(best >= self._rules.min_confidence, best, 0.0)

    @property
    def redundant(self) -> Flags:
        has_sub_rules = self._rules.numbers[:, ANTECEDENT] >= self._rules.sets.numbers(1).stop
        return np.asarray(has_sub_rules & (self.improvement <= 0))


@kernel
def _log_lift_errors(both: Floats, a: Floats, b: Floats, n: float) -> Floats:
    return np.sqrt(np.maximum(1 / both - 1 / n - (a + b - 2 * both) / (a * b), 0))


def _finite(values: Floats) -> Floats:
    values[np.isinf(values)] = np.nan
    return values
