import json
import subprocess
import sys

import numpy as np
import pytest

from cosmoloom.regions.calls.evaluations import evaluate_point, failure
from cosmoloom.regions.calls.resuming import resumable_search
from cosmoloom.runtime.errors import InputError


class Killed(BaseException):
    pass


class CountingPool:
    """Answers in reverse order, as parallel calls may, and is killed after `lifetime` of them."""

    def __init__(self, function=lambda x: x - 0.3, lifetime=None):
        self.function, self.lifetime, self.finished = function, lifetime, []

    def evaluate(self, points):
        for row in reversed(range(len(points))):
            if len(self.finished) == self.lifetime:
                raise Killed
            self.finished.append(tuple(points[row]))
            yield row, evaluate_point(self.function, points[row])

    def would_repeat(self, call):
        return True


def shrinking_search(budget, step=0.3):
    """Each batch depends on everything that came before it, and on the order."""

    def search(evaluate, known):
        calls, rng = list(known), np.random.default_rng([len(known), int(100 * step)])
        while len(calls) < budget:
            good = [call for call in calls if not call.failed]
            centre = (min(good, key=lambda c: c.chi2).point + good[-1].point) / 2 if good else 0.5
            calls += evaluate(centre + step * rng.normal(size=(min(3, budget - len(calls)), 2)))
        return [(*call.point, repr(call.chi2)) for call in calls]

    return search


def run(folder, search, pool, identity="mine"):
    return resumable_search(search, pool, folder=folder, identity={"likelihood": identity})


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*.journal")}


@pytest.mark.parametrize("earlier", [None, shrinking_search(6, step=0.1)], ids=["cold", "warm"])
@pytest.mark.parametrize("lifetime", range(7))
def test_a_killed_run_ends_as_the_unbroken_one_and_repeats_only_a_probe(
    tmp_path, lifetime, earlier
):
    if earlier:
        run(tmp_path / "whole", earlier, CountingPool())
        run(tmp_path / "broken", earlier, CountingPool())
    whole, first, second = CountingPool(), CountingPool(lifetime=lifetime), CountingPool()
    expected = run(tmp_path / "whole", shrinking_search(14), whole)
    with pytest.raises(Killed):
        run(tmp_path / "broken", shrinking_search(14), first)
    assert run(tmp_path / "broken", shrinking_search(14), second) == expected
    assert len(first.finished + second.finished) == len(whole.finished) + (lifetime > 0)


def test_a_larger_budget_continues_and_a_smaller_one_costs_nothing(tmp_path):
    run(tmp_path / "grown", shrinking_search(7), CountingPool())
    for budget, n_new in ((12, 5), (5, 0)):
        pool, search = CountingPool(), shrinking_search(budget)
        assert run(tmp_path / "grown", search, pool) == run(
            tmp_path / "new", search, CountingPool()
        )
        assert len(pool.finished) == n_new + 1


def test_a_changed_search_starts_from_every_stored_call(tmp_path):
    earlier = run(tmp_path, shrinking_search(9), CountingPool())
    pool = CountingPool()
    later = run(tmp_path, shrinking_search(12, step=0.1), pool)
    assert later[:9] == earlier
    assert len(pool.finished) == 3 + 1


@pytest.mark.parametrize(
    ("function", "identity"),
    [
        (lambda x: x - 0.3, "other settings"),
        (lambda x: 1.01 * (x - 0.3), "mine"),
        (lambda x: 0.3 - x, "mine"),
        (lambda x: np.sum((x - 0.3) ** 2), "mine"),
    ],
    ids=["declared", "rescaled", "same chi2 from other residuals", "now scalar"],
)
def test_a_changed_likelihood_reuses_nothing_and_deletes_nothing(tmp_path, function, identity):
    search = shrinking_search(9)
    original = run(tmp_path / "used", search, CountingPool())
    before, changed, reverted = contents(tmp_path / "used"), CountingPool(function), CountingPool()
    expected = run(tmp_path / "fresh", search, CountingPool(function))
    assert run(tmp_path / "used", search, changed, identity) == expected
    assert len(changed.finished) >= 9
    assert before.items() < contents(tmp_path / "used").items()
    assert run(tmp_path / "used", search, reverted) == original
    assert len(reverted.finished) == 1


def test_failures_from_a_fault_since_mended_are_not_replayed(tmp_path):
    run(tmp_path / "used", shrinking_search(6), CountingPool(lambda x: 1 / 0))
    expected = run(tmp_path / "fresh", shrinking_search(6), CountingPool())
    assert run(tmp_path / "used", shrinking_search(6), CountingPool()) == expected


def test_a_timeout_is_tried_again_under_a_new_limit(tmp_path):
    class Impatient(CountingPool):
        def evaluate(self, points):
            for row, call in super().evaluate(points):
                yield row, failure(call.point, "timed out") if row == 1 else call

    class Patient(CountingPool):
        def would_repeat(self, call):
            return not call.failed

    run(tmp_path, shrinking_search(3), Impatient())
    for n_calls in (2, 1):
        pool = Patient()
        assert "nan" not in {chi2 for *_, chi2 in run(tmp_path, shrinking_search(3), pool)}
        assert len(pool.finished) == n_calls


def test_a_store_from_a_later_release_is_refused(tmp_path):
    run(tmp_path, shrinking_search(3), CountingPool())
    (manifest,) = tmp_path.glob("*/store.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | {"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade"):
        run(tmp_path, shrinking_search(3), CountingPool())


RANKS_SCRIPT = """
import functools, operator, pathlib, sys
import numpy as np
from cosmoloom.runtime.parallel import MpiWorld
from cosmoloom.regions.calls.child_pool import ChildPool
from cosmoloom.regions.calls.resuming import resumable_search

def search(evaluate, known):
    calls = evaluate(np.arange(10.0).reshape(5, 2))
    return [call.chi2 for call in calls + evaluate(calls[-1].residuals[None])]

load = functools.partial(functools.partial, operator.mul, 2)
with ChildPool(load) as pool:
    world = MpiWorld(int(sys.argv[1]))
    chi2 = resumable_search(search, pool, folder=pathlib.Path("calls"), identity={}, world=world)
if world.is_root:
    print(chi2)
"""


def test_ranks_share_a_batch_and_any_number_of_them_can_resume_it(tmp_path):
    for ranks in "21":
        command = ["mpiexec", "-n", ranks, sys.executable, "-c", RANKS_SCRIPT, ranks]
        done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=True, timeout=300)
        assert json.loads(done.stdout) == [4, 52, 164, 340, 580, 2320]
        lengths = [content.count(b"\n") for content in contents(tmp_path).values()]
        assert sorted(lengths) == [2, 4]
