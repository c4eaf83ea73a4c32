"""The recurrence of Cox and de Boor, on polynomials."""

from batten._kernels.compiler import Kernel, OutCube, Vector, kernel


@kernel
def centred_polynomials() -> Kernel:
    def loop(widths: Vector, out: OutCube) -> None:
        """(segment, power, B-spline), from zeros. `widths` has `degree` more at each end."""
        degree = out.shape[1] - 1
        for segment in range(len(out)):
            own, scale = segment + degree, 2.0 / widths[segment + degree]
            out[segment, 0, 0] = 1.0
            for level in range(1, degree + 1):
                for b in range(level - 1, -1, -1):
                    # Sums of widths, unlike differences of places, keep their digits in a cluster.
                    low, high = -1.0, 1.0
                    for k in range(1, level - b):
                        low -= widths[own - k] * scale
                    for k in range(1, b + 1):
                        high += widths[own + k] * scale
                    inverse, lower = 1.0 / (high - low), 0.0
                    for power in range(level + 1):
                        share = out[segment, power, b] * inverse
                        rising = lower - low * share
                        out[segment, power, b] -= rising
                        out[segment, power, b + 1] += rising
                        lower = share

    return loop
