"""The definition of each measure of a rule: support, confidence, lift, adjusted lift and the rest."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property

import numpy as np

from liftkit.association.rules import significance
from liftkit.association.rules.redundancy import best_sub_rules
from liftkit.association.rules.repeat_customers import design_effects, with_repeats
from liftkit.association.rules.rule_set import ANTECEDENT, SET, Rules
from liftkit.columns.names import as_names
from liftkit.engine.arrays import Array, Floats
from liftkit.engine.jit import kernel
from liftkit.errors import DataError
from liftkit.messages import Option
from liftkit.phrases import did_you_mean
from liftkit.stats.distributions import fisher_at_least
from liftkit.stats.intervals import wilson, z_value

MeasureNames = str | Sequence[str] | None

_PLAIN = ("count", "antecedent_count", "consequent_count", "support", "confidence", "lift", "lift_low", "lift_high")
_DEFAULT = (*_PLAIN, "adjusted_lift", "adjusted_lift_low", "adjusted_lift_high", "q_value")
_AMOUNTS = ("amount", "basket_amount")
_ALL = (
    *(*_DEFAULT, "p_value", "expected_count", "excess", "coverage", "leverage", "conviction", "certainty", "zhang"),
    *("jaccard", "kulczynski", "cosine", "imbalance", "odds_ratio", "phi", "chi_squared", "fisher_p_value"),
    *("sub_rule_confidence", "improvement", "redundant"),
)
ON_SUB_RULES = {"sub_rule_confidence", "improvement", "redundant"}
_ON_EXPECTATION = {"adjusted_lift", "adjusted_lift_low", "adjusted_lift_high", "expected_count", "excess"}
_ON_REPEATS = {"customers", "lift_low", "lift_high", "adjusted_lift_low", "adjusted_lift_high", "excess"}
ON_TESTS = {"p_value", "q_value"}
LOWEST_FIRST = {"p_value", "q_value", "fisher_p_value", "adjusted_lift_high"}


class Measures:
    """The measures of rules A -> B that have been through `compute_measures`, by name. An undefined one is NaN.

    Of `n` baskets, `a` hold A, `b` hold B, and `both` hold both.
    """

    def __init__(self, rules: Rules, level: float) -> None:
        self.rules, self._level, self._values = rules, level, dict(rules.known)
        self.n, self.design_effects = float(rules.transactions.n_baskets), design_effects(rules)
        self.both, self.a, self.b = rules.counts()

    def __getitem__(self, name: str) -> Array:
        if name not in self._values:
            with np.errstate(divide="ignore", invalid="ignore"):
                self._values[name] = _FORMULAS[name](self)
        return self._values[name]

    @cached_property
    def determinant(self) -> Array:
        """The determinant of the two-by-two table, which is 0 where A and B are independent."""
        return np.asarray(self.both * self.n - self.a * self.b)

    @cached_property
    def lift_factor(self) -> Floats:
        """The lift's upper limit over the lift. The interval is normal in log lift, by the delta method."""
        reach = _log_lift_errors(self.both, self.a, self.b, self.n)
        reach *= z_value(self._level) * np.sqrt(self.design_effects)
        return np.asarray(np.exp(reach, out=reach))

    def lift_high(self) -> Floats:
        """A rule that no basket holds gets the Poisson upper limit for a count of zero."""
        high = self["lift"] * self.lift_factor
        if self.both.all():
            return high
        unseen = -math.log((1 - self._level) / 2) * design_effects(self.rules, shortfall=True)
        return np.where(self.both == 0, _finite(unseen * self.n / (self.a * self.b)), high)

    @cached_property
    def adjusted_interval(self) -> tuple[Floats, Floats]:
        """Wilson's interval for the rule's share of its trials, scaled to the adjusted lift."""
        trials = significance.trials(self.rules, self.a, self.b)
        share = self.both / trials
        low, high = wilson(share, trials / self.design_effects, self._level)
        if np.ndim(self.design_effects):
            high = wilson(share, trials / design_effects(self.rules, shortfall=True), self._level)[1]
        scale = _finite(np.divide(trials, self["expected_count"], out=trials))
        # Rounding must not leave the estimate outside its interval.
        np.minimum(np.multiply(low, scale, out=low), self["adjusted_lift"], out=low)
        np.maximum(np.multiply(high, scale, out=high), self["adjusted_lift"], out=high)
        return low, high


# Each formula takes a `Measures`. The q-value and the others that need more than counts come from `compute_measures`.
_FORMULAS: dict[str, Callable[[Measures], Array]] = {
    "count": lambda m: m.both.astype(np.int64),
    "antecedent_count": lambda m: m.a.astype(np.int64),
    "consequent_count": lambda m: m.b.astype(np.int64),
    "customers": lambda m: m["count"],  # used only where no customer has two baskets
    "support": lambda m: m.both / m.n,
    "coverage": lambda m: m.a / m.n,
    "confidence": lambda m: m.both / m.a,
    "lift": lambda m: m.both * m.n / (m.a * m.b),
    "lift_low": lambda m: m["lift"] / m.lift_factor,
    "lift_high": lambda m: m.lift_high(),
    "excess": lambda m: (m.both - m["expected_count"]) / m.design_effects,
    "adjusted_lift": lambda m: _finite(m.both / m["expected_count"]),
    "adjusted_lift_low": lambda m: m.adjusted_interval[0],
    "adjusted_lift_high": lambda m: m.adjusted_interval[1],
    "leverage": lambda m: m.determinant / m.n**2,
    "conviction": lambda m: m.a * (m.n - m.b) / (m.n * (m.a - m.both)),
    "certainty": lambda m: m.determinant / (m.a * (m.n - m.b)),
    "zhang": lambda m: m.determinant / np.maximum(m.both * (m.n - m.a), m.a * (m.b - m.both)),
    "jaccard": lambda m: m.both / (m.a + m.b - m.both),
    "kulczynski": lambda m: (m.both / m.a + m.both / m.b) / 2,
    "cosine": lambda m: m.both / np.sqrt(m.a * m.b),
    "imbalance": lambda m: np.abs(m.a - m.b) / (m.a + m.b - m.both),
    "odds_ratio": lambda m: m.both * (m.n - m.a - m.b + m.both) / ((m.a - m.both) * (m.b - m.both)),
    "phi": lambda m: m.determinant / np.sqrt(m.a * m.b * (m.n - m.a) * (m.n - m.b)),
    "chi_squared": lambda m: m.n * m["phi"] ** 2,
    "fisher_p_value": lambda m: fisher_at_least(m.both, m.a, m.b, m.n),
    # As in arules, a rule need only improve on the sub-rules that the query's `min_confidence` admits.
    "improvement": lambda m: m["confidence"] - (best := m["sub_rule_confidence"]) * (best >= m.rules.min_confidence),
    "redundant": lambda m: m.rules.has_several(ANTECEDENT) & (m["improvement"] <= 0),
}


def measure_names(measures: MeasureNames, has_amounts: bool, has_customers: bool) -> list[str]:
    """The columns that `measures=` asks for, with "default", "plain" and "all" spelled out."""
    more = ("customers",) * has_customers + _AMOUNTS * has_amounts
    groups = {"default": _DEFAULT + more, "plain": _PLAIN, "all": _ALL + more}
    asked = ["default"] if measures is None else as_names(measures)
    names = [name for each in asked for name in groups.get(str(each), [each])]
    for name in names:
        check_measure(name, has_amounts, has_customers)
    return list(dict.fromkeys(names))


def check_measure(name: str, has_amounts: bool, has_customers: bool) -> None:
    if not isinstance(name, str) or name not in (*_ALL, *_AMOUNTS, "customers"):
        raise DataError(f"There is no measure {name!r}.{did_you_mean(str(name), _ALL)} There are: {', '.join(_ALL)}.")
    if (name in _AMOUNTS and not has_amounts) or (name == "customers" and not has_customers):
        needed = Option("amount" if name in _AMOUNTS else "customer", ...)
        raise DataError(f"The measure {name!r} needs baskets loaded with ", needed, ".")


def compute_measures(rules: Rules, names: Sequence[str]) -> Rules:
    """Add to the rules whatever these measures need beyond their counts, such as expected counts and tests."""
    if _ON_REPEATS.intersection(names):
        rules = with_repeats(rules)
    if ON_TESTS.intersection(names):
        rules = significance.with_tests(rules, keep_p="p_value" in names)
    if _ON_EXPECTATION.intersection(names):
        rules = significance.with_expectations(rules)
    if ON_SUB_RULES.intersection(names) and "sub_rule_confidence" not in rules.known:
        rules = rules.with_known(sub_rule_confidence=best_sub_rules(rules))
    if set(_AMOUNTS).intersection(names) and "amount" not in rules.known:
        wholes, of_rule = np.unique(rules.numbers[:, SET], return_inverse=True)
        own, everything = rules.transactions.counter.amounts(rules.sets, wholes)[of_rule].T
        rules = rules.with_known(amount=own, basket_amount=everything)
    return rules


@kernel
def _log_lift_errors(both: Floats, a: Floats, b: Floats, n: float) -> Floats:
    return np.sqrt(np.maximum(1 / both - 1 / n - (a + b - 2 * both) / (a * b), 0))


def _finite(values: Floats) -> Floats:
    values[np.isinf(values)] = np.nan
    return values
