"""The command line of `python -m reference.crosscheck`."""

import argparse
import json
import pkgutil
import re
import sys
import traceback
from collections.abc import Sequence
from contextlib import redirect_stdout
from functools import partial
from pathlib import Path

from reference.crosscheck import OPERATIONS, Report, check, compare, export, files, replay, results
from reference.crosscheck.operation import Candidate
from reference.crosscheck.options import CONVENTIONS
from reference.crosscheck.precision import FORMATS

USAGE = """%(prog)s MODULE:FUNCTION [OPERATION] [options]
       %(prog)s MODULE:FUNCTION --replay FOLDER [options]
       %(prog)s export OPERATION FOLDER [options]
       %(prog)s compare FOLDER [RESULTS] [options]"""
DRAWING = ("seed", "n_inputs", "widths", "k", "m", "runs", "inputs")


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command, and return its exit status.

    That is 0 for a pass or an export, 1 for a report that is no pass, 2 for an error, and 130
    after Ctrl-C.
    """
    args = _parser().parse_intermixed_args(argv)
    try:
        with redirect_stdout(sys.stderr):  # What a candidate prints must not spoil the report.
            report = _run(args)
        if report is None:
            return 0
        text = json.dumps(report.as_dict(), indent=1) if args.json else str(report)
        encoding = sys.stdout.encoding or "utf-8"
        sys.stdout.write(f"{text}\n".encode(encoding, "replace").decode(encoding))
        if args.save and report.failure:
            report.save(args.save)
            print(f"Saved the case {report.failure.case} in {args.save}", file=sys.stderr)
    except (ValueError, TypeError, OSError, results.Fault) as error:
        print(f"error: {error}", file=sys.stderr)
        return 2
    except MemoryError as error:
        print(f"error: out of memory; use smaller sizes or fewer runs. {error}", file=sys.stderr)
        return 2
    except Exception:  # Python would exit with 1, which means a mismatch.
        traceback.print_exc()
        return 2
    except KeyboardInterrupt:
        return 130
    return 0 if report.passed else 1


def _run(args: argparse.Namespace) -> Report | None:
    drawing = {name: value for name in DRAWING if (value := getattr(args, name)) is not None}
    if args.inputs is not None:
        drawing["inputs"] = files.inputs(Path(args.inputs))
    options = {name: getattr(args, name) for name in ("precision", "conventions")}
    options["fixed"] = dict(args.fixed)
    match args.words:
        case ["export", operation, folder] if not (args.replay or args.save or args.json):
            export(operation, folder, **options, **drawing)
            print(f"Wrote the cases. Put the outputs in {Path(folder, 'results')}, then compare.")
            return None
        case ["compare", folder, *outputs] if len(outputs) < 2 and not (drawing or args.replay):
            return compare(folder, *outputs, **options)
        case ["export" | "compare", *_]:
            raise ValueError(f"these arguments do not fit {args.words[0]}; see --help")
        case [target] if args.replay and not drawing:
            return replay(load(target), args.replay, **options)
        case [target, *given] if len(given) < 2 and not args.replay:
            function = target.rpartition(":")[2]
            operation = given[0] if given else function if function in OPERATIONS else "window"
            return check(load(target), operation, **options, **drawing)
    raise ValueError("give a function and one operation, or a function and --replay; see --help")


def load(target: str) -> Candidate:
    """The function that `package.module:name` or `path/to/file.py:name` stands for."""
    module, _, name = target.rpartition(":")
    if not module or not name:
        raise ValueError(f"{target!r} is not export, compare or MODULE:FUNCTION")
    if module.endswith(".py"):
        if not (path := Path(module)).is_file():
            raise ValueError(f"there is no file {module}")
        sys.path.insert(0, str(path.resolve().parent))
        module = path.stem
    try:
        return pkgutil.resolve_name(f"{module}:{name}")
    except (Exception, SystemExit) as error:  # Importing runs the user's code.
        raise ValueError(f"cannot load {target}: {type(error).__name__}: {error}") from error


def integers(text: str) -> list[int]:
    return [int(width) for width in text.split(",")]


def assignments(text: str) -> list[tuple[str, float]]:
    return [(name.strip(), float(x)) for name, x in (y.split("=") for y in text.split(","))]


def _parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="python -m reference.crosscheck",
        usage=USAGE,
        description="Check an implementation against the specification, and name its mistakes.",
        epilog=f"Operations: {', '.join(OPERATIONS)}. The default is the function's name if that "
        "is one of them, and otherwise window. Exit status: 0 passed, 1 mismatch, 2 an error.",
        allow_abbrev=False,
    )
    add = parser.add_argument
    add("words", nargs="+", metavar="ARGUMENT", help="as in one of the forms above")
    add("--precision", type=str.lower, choices=FORMATS, help="default: the coarsest dtype returned")
    listed, words = partial(add, action="extend", default=[]), re.compile(r"[^, ]+").findall
    listed("--conventions", type=words, metavar="C,C", help=f"any of {', '.join(CONVENTIONS)}")
    listed("--fixed", type=assignments, metavar="NAME=VALUE,...", help="for every case to have")
    add("--inputs", metavar="FILE", help="check your own arrays, from a .npz file")
    add("--json", action="store_true", help="print the report as JSON")
    add("--save", metavar="FOLDER", help="write the smallest failing case there")
    add("--replay", metavar="FOLDER", help="use the cases that were saved or exported there")
    add("--seed", type=int, help="of the cases (default 0)")
    add("--n-inputs", type=int, help="give every case this many inputs")
    add("--widths", type=integers, metavar="W,W", help="give every case these layers")
    add("--k", type=int, help="give every case this many steps in a window")
    add("--m", type=int, help="give every case this many steps of verification")
    add("--runs", type=int, help="give every case this many runs, along a first axis")
    return parser
