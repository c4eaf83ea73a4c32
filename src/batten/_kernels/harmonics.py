"""Sines and cosines of a season's harmonics, by rotation from those of its period.

`turns` holds a cosine and a sine for each row, and series s has rows starts[s] to starts[s + 1].
"""

from batten._kernels.compiler import (
    IndexMatrix,
    Indices,
    Kernel,
    Matrix,
    OutCube,
    OutVector,
    Vector,
    kernel,
)


@kernel
def fill_waves() -> Kernel:
    def loop(
        turns: Matrix, starts: Indices, counts: Indices, multiples: IndexMatrix, out: OutVector
    ) -> None:
        """A cosine and a sine for each of a series' harmonics, row by row.

        Its multiples ascend, but for zeros, whose places are left as they are.
        """
        at = 0
        for s in range(len(counts)):
            for t in range(starts[s], starts[s + 1]):
                turn, wave, reached = complex(turns[t, 0], turns[t, 1]), 1.0 + 0.0j, 0
                for h in range(counts[s]):
                    if multiples[s, h]:
                        while reached < multiples[s, h]:
                            wave, reached = wave * turn, reached + 1
                        out[at], out[at + 1] = wave.real, wave.imag
                    at += 2

    return loop


@kernel
def demodulate() -> Kernel:
    def loop(
        turns: Matrix,
        starts: Indices,
        counts: Indices,
        values: Vector,
        blocks: Indices,
        out: OutCube,
    ) -> None:
        """Add each value times each harmonic to the row's block. A block of -1 is none."""
        for s in range(len(counts)):
            for t in range(starts[s], starts[s + 1]):
                turn, wave = complex(turns[t, 0], turns[t, 1]), complex(values[t], 0.0)
                for j in range(counts[s] if blocks[t] >= 0 else 0):
                    wave = wave * turn
                    out[blocks[t], j, 0] += wave.real
                    out[blocks[t], j, 1] += wave.imag

    return loop
