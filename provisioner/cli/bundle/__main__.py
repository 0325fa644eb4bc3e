from provisioner.cli.bundle.main import main

main()
