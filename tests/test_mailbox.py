import queue
import threading

import pytest

from mcpref.system.mailbox import Mailbox


@pytest.mark.parametrize("timeout", [0, 1e-6])
def test_a_wait_with_no_time_left_ends(timeout):
    for _ in range(2000):
        mailbox = Mailbox()
        mailbox.put("taken without waiting")
        assert mailbox.get(timeout) == "taken without waiting"
        with pytest.raises(queue.Empty):
            mailbox.get(timeout)


def test_what_many_threads_put_arrives_once_and_in_order():
    def put(name):
        for number in range(5000):
            mailbox.put((name, number))

    mailbox = Mailbox()
    threads = [threading.Thread(target=put, args=[name]) for name in "abcd"]
    for thread in threads:
        thread.start()
    got = [mailbox.get(60) for _ in range(20_000)]
    assert sorted(got, key=lambda item: item[0]) == [(name, number) for name in "abcd" for number in range(5000)]
