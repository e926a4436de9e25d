"""`python -m verulaw`."""

from verulaw.cli import main

if __name__ == "__main__":
    main(prog_name="verulaw")
