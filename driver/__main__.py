from driver.cli import main

main(prog_name="cpu-driver")
