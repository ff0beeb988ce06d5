from stanchion_adapters.cli import main

main(prog_name="stanchion")
