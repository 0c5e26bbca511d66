"""How good the list is, and how quickly it is made, beside LightGBM and CatBoost."""
