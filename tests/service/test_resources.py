from service.scheduler.resources import Resources
from workers.contract import Machine


def machine_with(workers, limits=None, **resources):
    pool = Resources(limits or {})
    for worker in range(workers):
        pool.add(worker, Machine("node", "host", {"gpus": 0, "memory_gb": 8} | resources))
    return pool


def test_gpus_are_handed_out_whole_or_in_shares():
    pool = machine_with(8, gpus=2)
    halves = [pool.acquire({"cpus": 1, "gpus": 0.5}, {}) for _ in range(3)]
    assert [lease.gpus for lease in halves] == [[0], [0], [1]]
    assert pool.acquire({"cpus": 1, "gpus": 1}, {}) is None
    for lease in halves:
        pool.release(lease)
    assert pool.acquire({"cpus": 1, "gpus": 2}, {}).gpus == [0, 1]


def test_memory_is_counted_by_machine():
    pool, needs = machine_with(4), {"cpus": 1, "memory_gb": 5}
    assert pool.acquire(needs, {}) and pool.acquire(needs, {}) is None
    assert pool.obstacle(needs) is None and "memory_gb = 9" in pool.obstacle({"cpus": 1, "memory_gb": 9})


def test_small_calls_cannot_starve_a_large_one():
    pool, small, large = machine_with(4), {"cpus": 1}, {"cpus": 4}
    running = pool.acquire(small, {})
    assert pool.acquire(large, {}) is None
    reservation = pool.reserve(large)
    assert pool.acquire(small, {}) is None
    pool.release(reservation)
    pool.release(running)
    assert pool.acquire(large, {})


def test_waiting_for_a_licence_leaves_the_cores_to_others():
    pool, licensed = machine_with(2, {"solver": 1}), {"cpus": 1, "solver": 1}
    assert pool.acquire(licensed, {}) and pool.acquire(licensed, {}) is None
    pool.reserve(licensed)
    assert pool.acquire({"cpus": 1}, {})
