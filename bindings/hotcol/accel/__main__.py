"""Run an unchanged program with the accelerator on."""

import argparse
import os
import runpy
import sys
import traceback

from hotcol.accel import install


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m hotcol.accel",
        usage="%(prog)s [--verbose] [--strict] (SCRIPT | -m MODULE) [ARGUMENT ...]",
        description=__doc__,
        allow_abbrev=False,
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="log which path ran, and why")
    parser.add_argument("--strict", action="store_true", help="raise instead of falling back")
    parser.add_argument("-m", dest="module", nargs=argparse.REMAINDER, help="run a module")
    parser.add_argument("script", nargs=argparse.REMAINDER, help="run a file")
    options = parser.parse_args()
    if not (command := options.module or options.script):
        parser.error("name a script, or a module after -m")
    if not options.module and not os.path.exists(command[0]):
        parser.error(f"there is no file {command[0]!r}")
    sys.argv = sys.argv[sys.argv.index(command[0], 1) :]
    install(strict=options.strict, verbose=options.verbose)
    try:
        if options.module:
            runpy.run_module(command[0], run_name="__main__", alter_sys=True)
        else:
            sys.path[: not sys.flags.safe_path] = [os.path.dirname(os.path.realpath(command[0]))]
            runpy.run_path(command[0], run_name="__main__")
    except Exception as error:
        own = error.__traceback__
        while own and own.tb_frame.f_globals.get("__file__") in (__file__, runpy.__file__):
            own = own.tb_next
        traceback.print_exception(type(error), error, own)
        sys.exit(1)


if __name__ == "__main__":
    main()
