from liftkit.cli.app import main

main()
