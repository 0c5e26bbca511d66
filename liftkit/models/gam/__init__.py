"""The additive model behind `gam`: curves, level effects and small tables, each shrunk by its own evidence."""
