from emrlens.cli import main

main()
