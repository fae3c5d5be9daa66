"""Reproduce the figures. `python run_all.py --help` lists the options."""

if __name__ == "__main__":  # Each worker imports this file too, and has no need of the figures.
    from reference.experiments.cli import main

    raise SystemExit(main())
