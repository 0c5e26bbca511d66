"""The branches that a regression takes when its rows are in memory, each beside the same fit without that branch."""

from unittest.mock import patch

import liftkit as lk
from benchmarks.models import LEVELS, customer_table


def cases():
    """Yield `(name, in_memory_call, general_call)`."""
    table = customer_table(20, LEVELS[:4])

    def fit():
        return lk.logistic(table, "y").terms["estimate"].round(8).to_list()

    def without_branch_in(module):
        def general():
            with patch(f"liftkit.models.glm.{module}.InMemory", type("Nothing", (), {})):
                return fit()

        return general

    yield "logistic: threads within the one partition", fit, without_branch_in("likelihood")
    yield "logistic: design batches kept between passes", fit, without_branch_in("design_matrix")
