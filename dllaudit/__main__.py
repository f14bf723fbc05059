from dllaudit.cli.main import main

main()
