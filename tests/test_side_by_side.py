import threading
import weakref
from itertools import count, islice

import numba
import pytest
import torch

from ethosplat.side_by_side import for_each, in_order, side_by_side


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_nested_work_comes_back_in_order(threads):
    with side_by_side(threads):
        table = for_each(lambda a: for_each(lambda b: (a, b), range(7)), range(20))
    assert table == [[(a, b) for b in range(7)] for a in range(20)]


def test_idle_threads_help_with_nested_work_and_each_computes_on_one():
    meeting, before = threading.Barrier(3, timeout=60), torch.get_num_threads()

    def meet(_):
        meeting.wait()
        return max(torch.get_num_threads(), numba.get_num_threads())

    torch.set_num_threads(2)
    with side_by_side(3):
        assert for_each(lambda _: for_each(meet, range(3)), [0]) == [[1, 1, 1]]
    assert torch.get_num_threads() == 2
    torch.set_num_threads(before)


def test_nested_work_is_let_go_of_while_no_thread_is_idle():
    meeting = threading.Barrier(2, timeout=60)

    def is_held(_):
        meeting.wait()
        batch = torch.ones(1)
        for_each(batch.add, [batch])
        watched = weakref.ref(batch)
        del batch
        held = watched() is not None
        meeting.wait()
        return held

    with side_by_side(2):
        assert for_each(is_held, range(2)) == [False, False]


def test_only_a_few_items_are_taken_ahead():
    items = count()
    with side_by_side(2):
        assert [*islice(in_order(str, items), 3)] == ["0", "1", "2"]
    assert next(items) < 10


def test_an_error_reaches_the_caller_and_leaves_no_threads():
    before = threading.active_count()
    with pytest.raises(ZeroDivisionError), side_by_side(3):
        for_each(lambda k: 1 / (k - 5), range(100))
    assert threading.active_count() == before and for_each(str, [1]) == ["1"]
