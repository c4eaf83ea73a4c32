"""The joint filter and its smoother, at one set of variances for each job."""

import numpy as np

from batten._kernels import joint as kernels
from batten._kernels.joint import BEGIN, EACH, END, FREE, GAINS, KEPT, SIZE, STATES
from batten._runs import Runs
from batten._smoothers.joint import NO_SHOCKS, NOTHING, Stops, of_priors, room_for, work_of
from batten._threads import spread
from batten._types import Floats, Integers


class Pass:
    """The jobs have equally many targets. Those after the free ones are fitted.

    For a single job, each row of `asked` may hold the coefficients on the state of a quantity that
    is wanted at that stop.
    """

    def __init__(
        self,
        order: int,
        jobs: Integers,
        settings: Floats,
        stops: Stops,
        asked: Floats = NOTHING,
        shocks: Floats = NO_SHOCKS,
    ) -> None:
        self.order, self.jobs, self.settings = order, jobs.copy(), settings
        self.stops = stops._replace(waves=stops.waves.ravel())
        room = Runs((jobs[:, END] - jobs[:, BEGIN]) * (GAINS + jobs[:, SIZE]))
        self.jobs[:, KEPT], self.kept = room.firsts, np.empty(room.starts[-1])
        size, free = int(jobs[:, SIZE].max()), int(jobs[0, FREE])
        self.states = int(jobs[:, STATES].max())
        self.answers, amplitudes = np.empty((len(asked), size)), self.states - 1 - order
        ends = np.zeros((len(jobs), size - self.states, amplitudes + free))

        def run(first: int, last: int) -> None:
            own = slice(first, last)
            kernels.filter_jointly(order, 0)(
                *(self.jobs[own], settings[own], *self.stops, asked, shocks),
                *(*room_for(size, 1), self.kept, self.answers, ends[own]),
            )

        spread(run, len(jobs), work_of(jobs))
        # From the targets to the residuals of those that are fitted, then orthonormal columns.
        self.mixing, self.log_determinant = _mixing(-ends[..., amplitudes:])
        self.log_determinant += of_priors(settings)[:, 0]
        # For the first fitted target, at the last stop.
        self.last_amplitudes = (ends[..., :amplitudes] * self.mixing[..., :1]).sum(1)

    def smooth(self, forces: Floats, only_means: bool = False) -> Floats:
        """Writes the first fitted target's force at each stop, and returns the kernel's sums."""
        states, count = self.states, self.mixing.shape[1]
        sums = np.zeros((len(self.jobs), kernels.LIKELIHOOD + 1, states))

        def run(first: int, last: int) -> None:
            information = NOTHING if only_means else np.empty((states, states))
            outputs = forces, np.empty((1, EACH + count)), NOTHING, sums[first:last]
            self._run_smoother(slice(first, last), information, *outputs)

        spread(run, len(self.jobs), work_of(self.jobs))
        return sums

    def answer(self) -> tuple[Floats, Floats]:
        """The kernel's report on each stop, and the smoothed mixed targets of what was asked."""
        states, (stops, count) = self.states, (len(self.answers), self.mixing.shape[1])
        report, answered = (
            np.empty((stops, EACH + count)),
            self.answers[:, states:] @ self.mixing[0],
        )
        outputs = np.empty(stops), report, answered, np.zeros((1, kernels.LIKELIHOOD + 1, states))
        self._run_smoother(slice(None), np.empty((states, states)), *outputs)
        return report, answered

    def _run_smoother(self, own: slice, information: Floats, *outputs: Floats) -> None:
        jobs = self.jobs[own], self.settings[own], self.mixing[own]
        pulls, room = np.empty((self.states, self.mixing.shape[1])), np.zeros((3, self.states))
        kernels.smooth_jointly(self.order)(
            *jobs, *self.stops[:2], self.kept, self.answers, pulls, information, room, *outputs
        )


def _mixing(products: Floats) -> tuple[Floats, Floats]:
    """From each job's products of its targets with the free ones. Also their log determinant."""
    count, size, free = products.shape
    scale = 1 / np.sqrt(products.diagonal(0, 1, 2) + 1e-300)[..., None]
    values, vectors = np.linalg.eigh(products[:, :free] * scale * scale.mT)
    values = np.maximum(values, 1e-15)
    root = scale * vectors / np.sqrt(values)[:, None]
    mixing, fitted = np.zeros((count, size, size)), size - free
    mixing[:, :free, :fitted] = -root @ (products[:, free:] @ root).mT
    mixing[:, :free, fitted:], mixing[:, free:, :fitted] = root, np.eye(fitted)
    return mixing, (np.log(values) - 2 * np.log(scale[..., 0])).sum(1)
