from hedgerow.cli.main import main

main()
