"""The branches that a regression takes when its rows are in memory, each beside the same fit without that branch."""

from functools import partial
from unittest.mock import patch

import liftkit as lk
from benchmarks.models import LEVELS, customer_table


def cases():
    """Yield `(name, in_memory_call, general_call)`."""
    table = customer_table(20, LEVELS[:4])

    def fit(**options):
        return lk.logistic(table, "y", **options).terms["estimate"].round(8).to_list()

    def without_branch_in(module, call):
        with patch(f"liftkit.models.glm.{module}.InMemory", type("Nothing", (), {})):
            return call()

    yield "logistic: threads within the one partition", fit, partial(without_branch_in, "likelihood", fit)
    # Keeping the batches pays when a fit makes many passes, as L-BFGS does.
    many = partial(fit, l2=0.001, solver="gradient")
    yield "logistic by L-BFGS: design batches kept", many, partial(without_branch_in, "design_matrix", many)
