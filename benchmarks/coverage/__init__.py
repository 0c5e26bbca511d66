"""How often intervals miss, and how often nothing passes for a finding, where the truth is known."""
