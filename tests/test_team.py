import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from hotcol_engine.team import Team
from tests.layouts import assert_same, shop_plan, shops


def test_nested_work_keeps_its_order():
    with Team(4) as team:
        found = team.map(lambda n: team.map(lambda m: (n, m), range(20)), range(20), leaf=False)
    assert found == [[(n, m) for m in range(20)] for n in range(20)]


def test_commits_of_one_key_come_in_turn():
    def prepare(number):
        time.sleep(0.001 * (number % 5 == 0))
        return number

    seen = []
    with Team(4) as team:
        team.in_turn(((number % 2, number) for number in range(100)), prepare, seen.append)
    assert [number for number in seen if number % 2] == list(range(1, 100, 2))


def test_the_first_error_is_raised_and_no_thread_is_left():
    def fail(number):
        if number >= 7:
            raise KeyError(number)

    before = threading.active_count()
    with pytest.raises(KeyError, match=r"^7$"), Team(4) as team:
        team.in_turn(((0, number) for number in range(100)), fail, lambda _: None)
    assert threading.active_count() == before


def test_small_inputs_start_no_thread(monkeypatch):
    monkeypatch.setattr(threading.Thread, "start", lambda _: pytest.fail("a thread started"))
    assert len(shop_plan(threads=8).fit_transform(shops())) == 3000


def test_one_fit_serves_many_threads_at_once(small_batches):
    plan, new = shop_plan(threads=2).fit(shops()), shops(seed=1)
    with ThreadPoolExecutor(4) as pool:
        for result in list(pool.map(plan.transform, [new] * 12)):
            assert_same(result, plan.transform(new))


def encode_shops():
    return shop_plan(threads=2).fit_transform(shops())


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_threads_of_its_own(small_batches):
    expected = encode_shops()
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert_same(pool.apply_async(encode_shops).get(120), expected)
