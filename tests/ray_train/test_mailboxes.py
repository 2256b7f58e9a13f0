import gc
import sys
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier

import numpy as np
import pytest

from ray_train.cluster.mailboxes import Mailboxes


@pytest.mark.skipif(sys.platform != "linux", reason="needs Linux")
def test_a_worker_does_not_wait_for_one_that_has_ended():
    parts, meeting = [None, None], Barrier(2)

    def connect(rank):
        def all_gather(part):
            parts[rank] = part
            meeting.wait()
            gathered = np.concatenate(parts)
            meeting.wait()
            return gathered

        return Mailboxes(rank, 2, 64, all_gather)

    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(connect, range(2))
    second.next_boxes()[1][0] = 7
    assert first.next_boxes()[1][0] == 7
    del second
    gc.collect()
    with pytest.raises(ConnectionError):
        first.wait()
