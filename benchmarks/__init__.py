"""liftkit timed beside its peers. The Makefile lists the commands, and results/ holds their latest figures."""
