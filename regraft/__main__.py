from regraft.cli.main import main

main()
