from jaxbandit.cli.app import main

main()
