"""A batch's life at random: runs, reviews, moves, kills and full disks. No decision that was saved is ever lost.

UQSEG_LIVES sets how many lives are tried.
"""

import collections
import csv
import json
import os
import random

import numpy as np
import pytest

import accidents
import toys
import uqseg
from uqseg.cohort.index import read_index

CASES = ("a", "b")
STEPS = 30
# In the second version of a scan, the second lesion is larger, and the others are the same.
VERSIONS = (toys.BLOBS, [toys.BLOBS[0], (toys.BLOBS[1][0], 3.6, 7.0), *toys.BLOBS[2:]])


def rows_of(table):
    return list(csv.DictReader(table.read_text("utf-8").splitlines()))


class Life:
    """`decided` is the oracle: by case and a lesion's size in voxels, who decided what, oldest first."""

    def __init__(self, top, model, seed):
        self.top, self.model, self.rng = top / "project", model, random.Random(seed)
        self.decided = collections.defaultdict(list)
        self.saved_events = collections.defaultdict(set)
        self.versions, self.computed_with, self.options = dict.fromkeys(CASES, 0), {}, {}
        self.log = []
        for case in CASES:
            self.write_scan(case)
        self.run(CASES)
        (self.out / "notes.txt").write_text("mine")

    @property
    def out(self):
        return self.top / "out"

    def folder(self, case):
        return self.out / "cases" / case

    def write_scan(self, case):
        for number, volume in enumerate(toys.toy_scan(CASES.index(case), blobs=VERSIONS[self.versions[case]])):
            toys.save(volume, self.top / "scans" / f"{case}_{number}.nii")

    def start_batch(self, cases):
        lines = [f"{case},scans/{case}_0.nii,scans/{case}_1.nii\n" for case in cases]
        (self.top / "list.csv").write_text("case,ct,pet\n" + "".join(lines))
        return lambda: uqseg.batch(
            self.model, cases=self.top / "list.csv", out=self.out, pet_units="suv", mirror=False, **self.options
        )

    def run(self, cases):
        now = {case: (self.versions[case], str(self.options)) for case in cases}
        batch = self.start_batch(cases)()
        assert not batch.failures
        assert batch.resumed >= sum(self.computed_with.get(case) == now[case] for case in cases)
        self.computed_with |= now
        assert not [path for case in cases for path in self.folder(case).glob(".uqseg-*")]
        self.check_tables()

    def accident(self, work, changes):
        accident, at = self.rng.choice((accidents.killed, accidents.disk_fills)), self.rng.randrange(changes)
        self.log.append(f"  {accident.__name__} at {at}")
        return accident(self.top, work, at)

    def open_and_decide(self, case, reader, number):
        """Returns the review, and what to do to the oracle once that is saved."""
        review = uqseg.open_review(self.folder(case), reader=reader)
        lesion, decision = review.lesion(number), self.rng.choice(("accepted", "rejected"))
        (review.accept if decision == "accepted" else review.reject)(number)
        new_event = review.events[-1].id

        def count_it():
            self.decided[case, len(lesion.voxels)].append((reader, decision))
            self.saved_events[case].add(new_event)

        return review, count_it

    def reviewable_case(self):
        """One whose scan has been replaced since it was computed is refused, and run again."""
        case = self.rng.choice(CASES)
        shown_version = [len(each.voxels) for each in uqseg.load_result(self.folder(case)).lesions][1] > 160
        if shown_version != self.versions[case]:
            with pytest.raises(uqseg.InputError, match="is not the one that the result was made from"):
                uqseg.open_review(self.folder(case))
            self.run([case])
        return case

    def step_run(self):
        self.run(self.rng.sample(CASES, self.rng.randint(1, 2)))

    def step_run_with_an_accident(self):
        self.step_change_an_option()
        self.computed_with.clear()
        self.accident(self.start_batch(CASES), 110)
        for mark in self.out.glob(".uqseg-batch/*.running"):  # a process of its own takes seconds, and has its own test
            mark.unlink()

    def step_change_an_option(self):
        self.options = {} if self.options else {"also": ["kl"]}

    def step_replace_a_scan(self):
        case = self.rng.choice(CASES)
        self.versions[case] = 1 - self.versions[case]
        self.write_scan(case)

    def step_move_and_touch(self):
        self.top = self.top.rename(self.top.with_name(f"project {self.rng.getrandbits(32)}"))
        for file in (self.top / "scans").iterdir():
            file.touch()

    def step_two_readers(self):
        case = self.reviewable_case()
        opened = [self.open_and_decide(case, reader, self.rng.randint(1, 3)) for reader in ("AB", "CD")]
        for review, _ in self.rng.sample(opened, 2):
            review.save()
        for _, count_it in opened:
            count_it()

    def step_review_during_a_run(self):
        case = self.reviewable_case()
        review, count_it = self.open_and_decide(case, "AB", self.rng.randint(1, 3))
        self.step_replace_a_scan()
        self.run(CASES)
        review.save()
        count_it()
        self.check_tables()

    def step_review_with_an_accident(self):
        case = self.reviewable_case()
        review, count_it = self.open_and_decide(case, "CD", self.rng.randint(1, 3))
        new_event = review.events[-1].id
        was_stopped = self.accident(review.save, 40)
        if not was_stopped or new_event in [event.id for event in uqseg.open_review(self.folder(case)).events]:
            count_it()

    def step_undo(self):
        case = self.reviewable_case()
        review = uqseg.open_review(self.folder(case), reader="AB")
        if undone := review.undo():
            decisions = self.decided[case, len(undone.lesions[0].outline)]
            del decisions[max(at for at, (reader, _) in enumerate(decisions) if reader == "AB")]
            self.saved_events[case].add(review.events[-1].id)
        review.save()

    def expected(self, case, voxels):
        decisions = self.decided[case, voxels]
        return decisions[-1][1] if decisions else ""

    def check_cases(self):
        """Each folder's files agree with the oracle, and so with each other."""
        for case in CASES:
            folder = self.folder(case)
            shown, rows = uqseg.load_result(folder), rows_of(folder / "lesions.csv")
            sizes = {int(row["id"]): round(float(row["volume_ml"]) / 0.064) for row in rows}
            assert [row["decision"] for row in rows] == [self.expected(case, size) for size in sizes.values()]
            kept = {number: size for number, size in sizes.items() if self.expected(case, size) != "rejected"}
            ids = uqseg.read_volume(folder / "lesions.nii.gz").array
            assert dict(zip(*np.unique(ids[ids > 0], return_counts=True), strict=True)) == kept
            assert shown.totals.volume_ml == pytest.approx(0.064 * sum(kept.values()))
            if self.saved_events[case]:
                events = json.loads((folder / "review.json").read_bytes())["events"]
                assert {event["id"] for event in events} == self.saved_events[case]
            displaced = any(
                did for (of, size), did in self.decided.items() if of == case and size not in sizes.values()
            )
            assert rows[1]["another_look"] or rows[1]["decision"] or not displaced
        assert sorted(entry.case for entry in read_index(self.out)) == [*CASES]
        assert (self.out / "notes.txt").read_text() == "mine"

    def check_tables(self):
        """A case whose last run was stopped reads as failed, until it is run again."""
        done = [row["case"] for row in rows_of(self.out / "cases.csv") if row["status"] == "done"]
        assert set(done) >= set(self.computed_with)
        shown = [(row["case"], row["uid"], row["decision"]) for row in rows_of(self.out / "lesions.csv")]
        own = [(c, row["uid"], row["decision"]) for c in done for row in rows_of(self.folder(c) / "lesions.csv")]
        assert sorted(shown) == sorted(own)


@pytest.fixture(scope="module")
def quick_model(tmp_path_factory):
    return uqseg.load_model(toys.threshold_model(tmp_path_factory.mktemp("quick"), patch=(32, 32, 32)))


@pytest.mark.parametrize("seed", range(int(os.environ.get("UQSEG_LIVES", "3"))))
def test_no_saved_decision_is_lost(quick_model, tmp_path, seed):
    life = Life(tmp_path, quick_model, seed)
    kinds = [name for name in dir(Life) if name.startswith("step_")]
    for name in life.rng.sample(kinds * 4, STEPS):
        life.log.append(name)
        try:
            getattr(life, name)()
            life.check_cases()
        except BaseException as error:
            error.add_note("\n".join(life.log))
            raise
    life.run(CASES)
    life.check_cases()
    assert any(life.decided.values())


@pytest.mark.parametrize("accident", [accidents.killed, accidents.disk_fills])
def test_a_save_is_whole_or_not_at_all_wherever_it_stops(quick_model, tmp_path, accident):
    life, outcomes = Life(tmp_path, quick_model, 0), []
    for at in range(200):
        review, count_it = life.open_and_decide("a", "AB", 1 + at % 3)
        new_event = review.events[-1].id
        if not accident(life.top, review.save, at):
            break
        outcomes.append(new_event in [event.id for event in uqseg.open_review(life.folder("a")).events])
        if outcomes[-1]:
            count_it()
        life.check_cases()
    assert outcomes == sorted(outcomes)
    assert set(outcomes) == {False, True}
