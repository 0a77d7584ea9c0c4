from labagent.cli import main

main()
