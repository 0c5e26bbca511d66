"""Judging held-out expected amounts: how much of the money the top rows hold, and whether the total is right."""

from collections.abc import Callable

import numpy as np
import polars as pl

from liftkit.campaign.policy.profit import Economics, Revenue, revenue_of
from liftkit.campaign.targeting.assess_response import NO_BETTER_THAN_CHANCE, response_metrics
from liftkit.campaign.targeting.campaign_data import CampaignData, CampaignOptions
from liftkit.campaign.targeting.cross_validation import DEPTHS, Assessment, HeldOut
from liftkit.data.customers import customer_keys
from liftkit.engine.arrays import Floats, ratio
from liftkit.engine.partitions import InMemory
from liftkit.errors import DataError
from liftkit.metrics.clusters import Observations, find_dependence
from liftkit.metrics.gains import gains
from liftkit.metrics.inputs import AMOUNTS
from liftkit.metrics.ranking.condense import rank_and_cut
from liftkit.metrics.ranking.cuts import bin_edges
from liftkit.metrics.ranking.sort import ScoreRows
from liftkit.stats.cv_intervals import widen_intervals, widening_factor
from liftkit.stats.design_effect import WeightSummary
from liftkit.stats.intervals import wilson, with_interval, z_value

_TOP = [0.1, 0.2]
_OF_RESPONDERS = r"^((cum_)?(events|rate|lift)(_low|_high)?|capture|ks)$"


def assess_value(name: str, options: CampaignOptions, data: CampaignData, held: HeldOut) -> Assessment:
    """`name` is the column that the amounts came from."""
    frame, level = held.table.read(held.table.columns), options.level
    ranked = _RankedAmounts(frame, np.asarray(data.training.amounts)[held.rows], options.base_rate, held.noise_share)
    if not ranked.total:
        fault = f"{name!r} is 0 or blank in every row that could be held out. Check that the later outcomes are in."
        raise DataError(fault, code="no_amounts", columns=[name])
    table = _gains(frame, ranked, held, options)
    table = table.with_columns(**with_interval("value_capture", *ranked.captures(bin_edges(options.bins), level)))
    tenth, fifth = ranked.captures(bin_edges(_TOP), level).T[:2]
    metrics = _no_metrics(ranked) if ranked.rows.events.all() else response_metrics(held, "probability", options)
    metrics = metrics.with_columns(
        **with_interval("value", *ranked.total_with_interval(level)),
        expected_value=ranked.expected,
        **with_interval("top_value_lift", *tenth / _TOP[0]),
        **with_interval("top_value_capture", *fifth),
    )
    return Assessment(table, metrics, _finding(name, metrics), ranked.revenue)


def _finding(name: str, metrics: pl.DataFrame) -> str:
    share, low, high = (metrics[f"top_value_capture{side}"][0] for side in ("", "_low", "_high"))
    finding = f"The top 20% by expected {name!r} hold {share:.0%} of its total (interval {low:.0%} to {high:.0%})."
    return finding + NO_BETTER_THAN_CHANCE * bool(low <= _TOP[1])


def _gains(frame: pl.DataFrame, ranked: "_RankedAmounts", held: HeldOut, options: CampaignOptions) -> pl.DataFrame:
    frame, roles = frame.with_columns(value=ranked.amounts), held.roles | {"base_rate": options.base_rate}
    # `gains` needs two classes. If every row bought, any two will do for the columns about value, and the rest go.
    has_one_class = ranked.rows.events.all()
    frame = frame.with_columns(outcome=pl.int_range(pl.len()) % 2) if has_one_class else frame
    table = gains(frame, "outcome", "score", value="value", bins=options.bins, level=options.level, **roles)
    return (
        table.drop(pl.selectors.matches(_OF_RESPONDERS)) if has_one_class else widen_intervals(table, held.noise_share)
    )


def _no_metrics(ranked: "_RankedAmounts") -> pl.DataFrame:
    size = float(ranked.weights.sum())
    undefined = dict.fromkeys(("auc", "auc_low", "auc_high"), [np.nan])  # noqa: RUF024
    return pl.DataFrame({"score": "probability", "n": size, "events": size, **undefined}).fill_nan(None)


class _RankedAmounts:
    """Held-out amounts with their scores. Intervals come from each row's influence, as those of `gains` do."""

    def __init__(self, frame: pl.DataFrame, amounts: Floats, base_rate: float | None, noise_share: float) -> None:
        events, weights = frame["outcome"].to_numpy() > 0, frame["weight"].to_numpy() if "weight" in frame else None
        self.rows = ScoreRows(frame["score"].to_numpy(), events, weights, None, 1, base_rate)
        self.amounts, self._noise_share = amounts, noise_share
        customers = customer_keys(frame["customer"]) if "customer" in frame else None
        observed = InMemory(Observations(self.rows, customers, {AMOUNTS: amounts}))
        self._dependence = find_dependence(observed, customers is not None, WeightSummary.of(weights).are_sampling)
        self._class_weights = rank_and_cut(InMemory(self.rows), bin_edges(1))[0].class_weights
        self.weights = _weights(self.rows) * self._class_weights.take(events.view(np.uint8))
        self.total, self.expected = float(self.weights @ amounts), float(self.weights @ self.rows.scores)

    def _error(self, influence_of: Callable[[Floats, Floats], Floats]) -> tuple[float, float]:
        """The standard error and the skewness of a statistic. `influence_of` takes rows' scores and amounts."""

        def centred(rows: ScoreRows, amounts: Floats) -> Floats:
            classes = rows.events.view(np.uint8)
            moved, weights = influence_of(rows.scores, amounts) * self._class_weights.take(classes), _weights(rows)
            strata = classes * (rows.base_rate is not None)  # `base_rate` makes each class a separate sample
            return np.asarray(moved - ratio(np.bincount(strata, moved * weights), np.bincount(strata, weights))[strata])

        influence = centred(self.rows, self.amounts)
        variance = _weights(self.rows) @ influence**2
        skewness = _weights(self.rows) @ influence**3 / variance**1.5 if variance else 0.0
        if (found := self._dependence) is not None:
            variance *= found.design.effect(centred(found.sample.rows, found.sample.columns[AMOUNTS]))[0]
        return float(np.sqrt(variance)), float(skewness)

    def total_with_interval(self, level: float) -> Floats:
        """The interval is that of the gap from the expected total, and lopsided as skewed amounts call for."""
        scale = self.total / self.expected
        error = self._error(lambda scores, amounts: amounts - scale * scores)[0]
        return np.asarray(self.total * np.exp(np.array([0, -1, 1]) * z_value(level) * error / self.total))

    def captures(self, edges: Floats, level: float) -> Floats:
        """The share of the total down to each edge after the first, and its interval's ends."""
        cuts, depths = rank_and_cut(InMemory(self.rows), edges)[1], edges[1:] / edges[-1]

        def capture(place: int) -> tuple[float, float, float]:
            def above(scores: Floats) -> Floats:
                return cuts.shares_above(place, scores, np.zeros(1, np.intp))

            share = float(self.weights @ (above(self.rows.scores) * self.amounts)) / self.total
            # A row that enters above the cut pushes out one at the cut, whose amount its score predicts.
            at_cut = cuts.scores[0, place] * self.total / self.expected
            error, skewness = self._error(lambda scores, amounts: (amounts - at_cut) * above(scores) - share * amounts)
            return min(share, 1.0), error / self.total, skewness

        shares, errors, skews = np.array([*map(capture, range(1, len(edges) - 1)), (1.0, 0.0, 0.0)]).T
        variances = (errors * widening_factor(self._noise_share, 0.0, depths, is_relative=True)) ** 2
        spreads, events = shares * (1 - shares), np.count_nonzero(self.amounts)
        trials = np.where(spreads > 1e-12, spreads / np.maximum(variances, 1e-18), events)
        low, high = wilson(shares, np.where(depths < 1, trials, np.inf), level)
        # Rows that miss the largest spenders understate both their share and its error (Cornish and Fisher's term).
        reach = errors * skews * (2 * z_value(level) ** 2 + 1) / 6
        return np.array([shares, low + np.minimum(reach, 0), high + np.maximum(reach, 0)]).clip(0, 1)

    def revenue(self, economics: Economics) -> Revenue:
        margin = 1.0 if isinstance(economics.value, str) else economics.value
        return revenue_of(self.rows, margin * self.amounts, self._dependence, economics, DEPTHS)


def _weights(rows: ScoreRows) -> Floats:
    return np.ones(len(rows.scores)) if rows.weights is None else rows.weights
