"""The sizes past which liftkit refuses work with a `LimitError`."""

MAX_RESULTS = 10_000_000  # itemsets or rules, unless a call's `max_results` says otherwise
MAX_TOP_ITEMSETS = 250_000  # searched for the top rules when there is no threshold; ten times that for pairs
MAX_BASKETS = 2**32 - 1  # in one group
MAX_BASKET_ITEMS = 20_000
MAX_COEFFICIENTS = 1_000_000
MAX_GAM_FEATURES = 2_000
MAX_HESSIAN = 5_000  # coefficients that Newton's method takes at once
MAX_SLOPES = 200  # in one interaction of a number and a category
MAX_DENSE_TERMS = 2_000  # for an SVM, a scikit-learn classifier, or `pre`
MAX_CLASSES = 100
MAX_LABELS = 5_000_000  # in one column of a table that is read in parts
MAX_CUTOFFS = 400
MAX_LOOKBACKS = 12
MAX_PERIODS = 1_000  # in one backfill
MAX_SHARES = 200  # categories that get a column in a panel; it keeps the largest, and refuses nothing
MAX_BINS = 2_000_000  # over all groups
MAX_LINE_BYTES = 2_000_000
