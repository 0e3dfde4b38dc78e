"""`python -m readoutbench_cli` is the `readoutbench` command."""

from readoutbench_cli.main import main

if __name__ == "__main__":
    main(prog_name="readoutbench")
