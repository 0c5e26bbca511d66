"""`target` and `uplift_model`: fitting a model, and assessing it on rows that it has not seen."""
