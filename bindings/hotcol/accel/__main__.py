"""Run an unchanged program with the accelerator on."""

import argparse
import builtins
import os
import runpy
import sys
from importlib.machinery import SourceFileLoader
from types import ModuleType

from hotcol.accel import install


def _run_script(path: str, main: ModuleType) -> None:
    """As Python does. `runpy` would take the module away when the script's last line has run."""
    main.__file__ = path = os.path.abspath(path)
    vars(main)["__loader__"] = loader = SourceFileLoader("__main__", path)
    sys.path[: not sys.flags.safe_path] = [os.path.dirname(os.path.realpath(path))]
    exec(compile(loader.get_data(path), path, "exec", dont_inherit=True), vars(main))


def main() -> None:
    parser = argparse.ArgumentParser(
        "python -m hotcol.accel",
        usage="%(prog)s [--verbose] [--strict] (SCRIPT | -m MODULE) [ARGUMENT ...]",
        description=__doc__,
        allow_abbrev=False,
    )
    parser.add_argument("-v", "--verbose", action="store_true", help="log which path ran, and why")
    parser.add_argument("--strict", action="store_true", help="raise instead of falling back")
    parser.add_argument("-m", dest="module", action="store_true", help="run a module")
    given = sys.argv[1:]
    n_own = next((n for n, word in enumerate(given) if not word.startswith("-")), len(given))
    options, sys.argv = parser.parse_args(given[:n_own]), given[n_own:]
    if not sys.argv:
        parser.error("name a script, or a module after -m")
    if not options.module and not os.path.isfile(sys.argv[0]):
        parser.error(f"there is no file {sys.argv[0]!r}")
    install(strict=options.strict, verbose=options.verbose)
    sys.modules["__main__"] = program = ModuleType("__main__")
    vars(program)["__builtins__"] = builtins
    try:
        if options.module:
            runpy._run_module_as_main(sys.argv[0])  # type: ignore[attr-defined]
        else:
            _run_script(sys.argv[0], program)
    except Exception as error:
        own = error.__traceback__
        while own and own.tb_frame.f_globals.get("__file__") in (__file__, runpy.__file__):
            own = own.tb_next
        sys.excepthook(type(error), error.with_traceback(own), own)
        sys.exit(1)


if __name__ == "__main__":
    main()
