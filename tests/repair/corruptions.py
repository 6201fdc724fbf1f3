"""Seeded corruptions of a stopped node's folder: `python -m tests.repair.corruptions [COUNT [FIRST_SEED]]`.

For each, `tamis check` must name the file, the node must give the same answers or errors that name the damage, and a
repair must leave a folder that is sound and serves, and lacks nothing that the repair did not say that it would.
"""

import logging
import random
import shutil
import sys
import traceback
from collections import Counter
from pathlib import Path
from tempfile import TemporaryDirectory

from tamis.errors import CorruptFileError
from tamis.native.warm import warm
from tests.repair import specimen


def flip(path, content, choose):
    place = choose.randrange(len(content))
    path.write_bytes(content[:place] + bytes([content[place] ^ 1 << choose.randrange(8)]) + content[place + 1 :])


def zero(path, content, choose):
    start = choose.choice([place for place, byte in enumerate(content) if byte])
    end = min(start + choose.choice([1, 8, 512, 4096]), len(content))
    path.write_bytes(content[:start] + bytes(end - start) + content[end:])


def truncate(path, content, choose):
    """Often at the edge of a log's record, which leaves no trace in the file."""
    edges = [0, *(place for place in range(len(content)) if content.startswith(b"\xffRec", place))]
    path.write_bytes(content[: choose.choice(edges) if choose.random() < 0.4 else choose.randrange(len(content))])


def remove(path, content, choose):
    path.unlink()


class Trial:
    def __init__(self, scratch):
        self.original, self.copy = scratch / "original", scratch / "copy"
        specimen.build(self.original)
        assert specimen.problems(self.original) == []
        files = sorted(path for path in self.original.rglob("*") if path.is_file() and path.stat().st_size)
        self.files = sorted(files, key=lambda path: (path.suffix or path.name, path.stat().st_size))  # names are random
        self.expected = list(specimen.answers(self._fresh_copy()))
        assert None not in self.expected

    def run(self, seed):
        """Returns how the node and the repair fared."""
        choose = random.Random(seed)
        [victim] = choose.choices(self.files, [4 if path.suffix in (".seg", ".log") else 1 for path in self.files])
        content = victim.read_bytes()
        corrupt = choose.choice([flip, flip, zero, truncate, remove] if any(content) else [flip, remove])
        state = choose.getstate()
        victim = self.copy / victim.relative_to(self.original)
        self.description = f"seed {seed}: {corrupt.__name__} {victim.name}"

        def damaged_copy():
            choose.setstate(state)
            self._fresh_copy()
            corrupt(victim, content, choose)

        damaged_copy()
        named = victim.with_name("*.view") if corrupt is remove and victim.suffix == ".view" else victim
        found = specimen.problems(self.copy)
        assert len(found) == 1 and f"[{named}]" in found[0], found
        served = self._serve()
        damaged_copy()
        return served, self._repair()

    def _fresh_copy(self):
        shutil.rmtree(self.copy, ignore_errors=True)
        return shutil.copytree(self.original, self.copy)

    def _serve(self):
        try:
            answers = list(specimen.answers(self.copy))
        except CorruptFileError:
            return "the node refuses to start"
        for question, answer, expected in zip(specimen.QUESTIONS, answers, self.expected, strict=True):
            assert answer in (None, expected), f"{question} is answered differently"
        return "some requests fail" if None in answers else "the same answers"

    def _repair(self):
        repairs = specimen.repair(self.copy)
        assert specimen.problems(self.copy) == []
        answers = list(specimen.answers(self.copy))
        assert None not in answers
        found, expected = specimen.documents(answers[0][1]), specimen.documents(self.expected[0][1])
        lost = {id_ for repair in repairs if "[notes]" in repair.subject for id_ in repair.lost_ids}
        assert lost <= expected.keys() - found.keys()
        assert all(found[id_] == expected[id_] for id_ in found.keys() & expected.keys())
        if any(repair.losses for repair in repairs):
            return "a loss that is described"
        assert found == {id_: kept for id_, kept in expected.items() if id_ not in lost}
        if any(repair.lost_ids for repair in repairs):
            return "a loss of listed documents"
        assert answers[-5:] == self.expected[-5:]
        return "no loss"


def main(count=1000, first=0):
    warm()
    logging.disable()
    outcomes, failures = Counter(), 0
    with TemporaryDirectory() as scratch:
        trial = Trial(Path(scratch))
        for seed in range(first, first + count):
            try:
                served, repaired = trial.run(seed)
                outcomes.update([f"unrepaired: {served}", f"repaired: {repaired}"])
            except Exception:
                failures += 1
                print(trial.description, traceback.format_exc(limit=-3)[-1500:], flush=True)
    for outcome, times in sorted(outcomes.items()):
        print(f"{times:6} {outcome}")
    print(f"{failures} of {count} corruptions failed")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main(*map(int, sys.argv[1:])))
