"""Every call, through every kind of input, at three sizes and on awkward shapes."""
