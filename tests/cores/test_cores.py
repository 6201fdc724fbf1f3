"""Lending cores. Other tests run on a machine that may have none to spare, so these pretend."""

import gc
import threading
import weakref

import pytest

from tamis import cores


@pytest.fixture(params=[0, 3], ids=["busy", "free"])
def free(request, monkeypatch):
    monkeypatch.setattr(cores, "free_count", lambda: request.param)
    return request.param


@pytest.mark.parametrize("count", [0, 1, 2, 500])
def test_each_gives_results_in_order(free, count):
    assert cores.each(str, range(count)) == list(map(str, range(count)))


def test_a_busy_machine_leaves_all_to_the_caller(monkeypatch):
    monkeypatch.setattr(cores, "at_work", set(range(cores.USABLE)))
    assert set(cores.each(lambda _: threading.get_ident(), range(100))) == {threading.get_ident()}


def test_a_free_core_takes_part(monkeypatch):
    monkeypatch.setattr(cores, "free_count", lambda: 1)
    helped = threading.Event()

    def wait_for_help(_):
        if threading.current_thread() is caller:
            helped.wait(0.01)
        else:
            helped.set()

    caller = threading.current_thread()
    cores.each(wait_for_help, range(6000))
    assert helped.is_set()


def test_the_earliest_error_is_raised(free):
    def fail_from_ten(number):
        if number >= 10:
            raise ValueError(number)

    with pytest.raises(ValueError, match=r"^10$"):
        cores.each(fail_from_ten, range(100))


def test_the_work_is_freed_without_the_collector(monkeypatch):
    monkeypatch.setattr(cores, "free_count", lambda: 0)

    def work(items):
        return list(items)

    remembered = weakref.ref(work)
    gc.disable()
    try:
        assert cores.share(work, range(3), 3) == [[0, 1, 2]]
        del work
        assert remembered() is None
    finally:
        gc.enable()
