from liftkit.cli.main import main

main()
