"""Sines and cosines of a season's harmonics, by rotation from those of its period."""

from batten._kernels.compiler import Indices, Kernel, Matrix, OutCube, OutMatrix, Vector, kernel


@kernel
def fill_waves() -> Kernel:
    def loop(turns: Matrix, multiples: Indices, columns: Indices, out: OutMatrix) -> None:
        """`turns` holds a cosine and a sine for each row. The multiples ascend."""
        for t in range(len(turns)):
            turn, wave, reached = complex(turns[t, 0], turns[t, 1]), 1.0 + 0.0j, 0
            for h in range(len(multiples)):
                while reached < multiples[h]:
                    wave, reached = wave * turn, reached + 1
                out[t, 2 * columns[h]], out[t, 2 * columns[h] + 1] = wave.real, wave.imag

    return loop


@kernel
def demodulate() -> Kernel:
    def loop(turns: Matrix, values: Vector, blocks: Indices, out: OutCube) -> None:
        """Add each value times each harmonic's cosine and sine to the row's block."""
        for t in range(len(turns)):
            turn, wave = complex(turns[t, 0], turns[t, 1]), complex(values[t], 0.0)
            for j in range(out.shape[1]):
                wave = wave * turn
                out[blocks[t], j, 0] += wave.real
                out[blocks[t], j, 1] += wave.imag

    return loop
