import numpy as np
from threadpoolctl import threadpool_info

from qmac.sim.verify.workers import Workers, cores


def most_threads(_):
    np.ones((2, 2)) @ np.ones((2, 2))
    return max((library["num_threads"] for library in threadpool_info()), default=1)


def test_workers_that_fill_the_cores_have_one_blas_thread_each():
    [(_, threads)] = Workers(cores()).run(most_threads, [None])
    assert threads == 1
