"""Eight made-up jobs, each of which visits five machines in its own order."""

import numpy as np

MACHINES = np.array(
    [
        [3, 1, 0, 2, 4],
        [0, 3, 1, 2, 4],
        [2, 0, 3, 1, 4],
        [2, 0, 3, 1, 4],
        [0, 1, 4, 3, 2],
        [2, 4, 0, 3, 1],
        [3, 0, 1, 2, 4],
        [4, 0, 2, 1, 3],
    ]
)
MINUTES = np.array(
    [
        [5, 33, 56, 44, 17],
        [19, 19, 36, 37, 37],
        [16, 45, 58, 16, 25],
        [30, 36, 53, 36, 58],
        [20, 41, 45, 50, 59],
        [31, 37, 45, 9, 44],
        [49, 35, 41, 49, 31],
        [8, 40, 38, 19, 28],
    ]
)


def schedule(order):
    """Each row of `order` names a job for each step, and a step starts once its job and its machine are free."""
    plans = np.arange(len(order))
    steps_done = np.zeros((len(order), len(MACHINES)), int)
    job_free = np.zeros(steps_done.shape)
    machine_free = np.zeros((len(order), MACHINES.shape[1]))
    for job in order.T:
        step = steps_done[plans, job]
        machine = MACHINES[job, step]
        end = np.maximum(job_free[plans, job], machine_free[plans, machine]) + MINUTES[job, step]
        job_free[plans, job] = machine_free[plans, machine] = end
        steps_done[plans, job] += 1
    return {"finished": job_free}
