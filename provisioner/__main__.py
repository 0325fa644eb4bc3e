from provisioner.cli.main import main

main(prog_name="provisioner")
