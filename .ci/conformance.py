"""Runs the conformance suite, and fails unless the cases that fail are exactly the known ones.

Usage: conformance.py RUNNER URL TIER...
"""

import json
import subprocess
import sys
import tempfile
import tomllib
from pathlib import Path

KNOWN_FAILURES = Path(__file__).with_name("known-failures.toml")


def run_suite(runner: str, url: str, tiers: list[str]) -> dict[tuple[str, str], str | None]:
    """Each case's failure, or None, by its file and name."""
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        subprocess.run([sys.executable, runner, url, *tiers, "--json", results], stdout=subprocess.DEVNULL)
        if not results.exists():
            sys.exit("The conformance suite did not run.")
        return {(case["file"], case["name"]): case["failure"] for case in json.loads(results.read_bytes())["cases"]}


def main(runner: str, url: str, *tiers: str) -> int:
    listed = tomllib.loads(KNOWN_FAILURES.read_text(encoding="utf-8"))
    known = {(file, name): reason for file, cases in listed.items() for name, reason in cases.items()}
    outcomes = run_suite(runner, url, list(tiers))
    failures = {case: failure for case, failure in outcomes.items() if failure}
    problems = [
        *((case, f"fails\n{failure}") for case, failure in failures.items() if case not in known),
        *((case, f"does not fail; remove it from {KNOWN_FAILURES.name}") for case in known if case not in failures),
        *((case, "is listed without a reason") for case, reason in known.items() if not reason.strip()),
    ]
    for (file, name), problem in problems:
        print(f"{file}: {name}: {problem}\n")
    print(f"Conformance ({', '.join(tiers)}): {len(outcomes) - len(failures)} of {len(outcomes)} cases pass;")
    print(f"{len(failures.keys() & known.keys())} are known to fail.")
    return 1 if problems else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
