"""Test curves on [0, 1]."""

import numpy as np
from scipy import special


def bump(x, centre, width):
    return np.exp(-(((x - centre) / width) ** 2))


def bell(x, centre, deviation):
    return bump(x, centre, deviation * 2**0.5)


SMOOTH = {
    "arch": lambda x: np.sin(2.5 * x),
    "growth": lambda x: np.exp(2 * x),
    "sigmoid": lambda x: special.expit(14 * (x - 0.6)),
    "damped": lambda x: np.cos(16 * x) * np.exp(-2.5 * x),
    "two bumps": lambda x: bump(x, 0.3, 0.12) + 0.6 * bump(x, 0.72, 0.07),
    "chirp": lambda x: np.sin(17 * x * x),
    "saturation": lambda x: x / (0.12 + x),
    "Runge": lambda x: 1 / (1 + 60 * (x - 0.45) ** 2),
    "ripple": lambda x: x + 0.12 * np.sin(21 * x),
}

# `smooth` had its constants set on these, and on LOCAL with KINKS. It never saw SMOOTH or HELD_OUT.
PLAIN = {
    "arch": lambda x: np.sin(np.pi * x),
    "two waves": lambda x: np.sin(4 * np.pi * x),
    "six waves": lambda x: np.sin(12 * np.pi * x),
    "damped": lambda x: np.sin(6 * np.pi * x) * np.exp(-2 * x),
    "sigmoid": lambda x: special.expit(15 * (x - 0.4)),
    "Runge": lambda x: 1 / (1 + 25 * (2 * x - 1) ** 2),
    "exponential": lambda x: np.exp(3 * x),
    "two humps": lambda x: 2e5 * x**11 * (1 - x) ** 6 + 1e4 * x**3 * (1 - x) ** 10,
    "growth": lambda x: x**0.8 + 0.15 * special.expit(30 * (x - 0.7)),
}
KINKS = {"kinks": lambda x: np.abs(x - 0.4) - 2 * np.maximum(x - 0.7, 0)}

# Donoho and Johnstone (1994). A row has a place, the step of Blocks, and the height and width of
# the peak of Bumps.
_FEATURES = [
    (0.10, 4.0, 4.0, 0.005),
    (0.13, -5.0, 5.0, 0.005),
    (0.15, 3.0, 3.0, 0.006),
    (0.23, -4.0, 4.0, 0.010),
    (0.25, 5.0, 5.0, 0.010),
    (0.40, -4.2, 4.2, 0.030),
    (0.44, 2.1, 2.1, 0.010),
    (0.65, 4.3, 4.3, 0.010),
    (0.76, -3.1, 3.1, 0.005),
    (0.78, 2.1, 5.1, 0.008),
    (0.81, -4.2, 4.2, 0.005),
]


def spectrum(x):
    rng = np.random.default_rng(1)
    lines = zip(rng.random(40), rng.exponential(1, 40), strict=True)
    return sum(height / (1 + ((x - at) / 0.003) ** 2) for at, height in lines)


def impact(x):
    after = np.maximum(x - 0.5, 0)
    return np.sin(3 * x) + np.exp(-25 * after) * np.sin(90 * after) / 2


def chromatogram(x):
    peaks = (0.2, 0.006, 1), (0.27, 0.008, 2), (0.5, 0.012, 0.4), (0.8, 0.02, 1.2)
    return 0.3 * x + sum(height * bell(x, at, width) for at, width, height in peaks)


# The adaptive spline's constants were set on these.
LOCAL = {
    "Doppler": lambda x: np.sqrt(x * (1 - x)) * np.sin(2.1 * np.pi / (x + 0.05)),
    "HeaviSine": lambda x: 4 * np.sin(4 * np.pi * x) - np.sign(x - 0.3) - np.sign(0.72 - x),
    "Blocks": lambda x: sum(step * (x > at) for at, step, _, _ in _FEATURES),
    "Bumps": lambda x: sum(h / (1 + np.abs(x - at) / w) ** 4 for at, _, h, w in _FEATURES),
    "peak on a slope": lambda x: 1.5 * x + 4 * bell(x, 0.6, 0.02),
    "saturation": lambda x: x / (0.05 + x),
    "impact": impact,
    "chromatogram": chromatogram,
    "spectrum": spectrum,
}


def heartbeats(x):
    phase = (3 * x) % 1
    waves = (0.2, 0.04, 0.15), (0.4, 0.012, 1), (0.44, 0.012, -0.3), (0.7, 0.06, 0.3)
    return sum(height * bump(phase, at, width) for at, width, height in waves)


# None of these had a part in setting any constant.
HELD_OUT = {
    "heartbeats": heartbeats,
    "titration": lambda x: np.arcsinh(300 * (x - 0.55)),
    "bouncing ball": lambda x: np.abs(np.cos(5 * x + 12 * x**2)) * np.exp(-2 * x),
    "two doses": lambda x: sum(
        np.exp(-6 * t) - np.exp(-90 * t) for t in (np.maximum(x - at, 0) for at in (0.1, 0.55))
    ),
    "transit": lambda x: 0.1 * np.sin(4 * x) - np.sqrt(np.maximum(1 - ((x - 0.4) / 0.05) ** 2, 0)),
    "resonance": lambda x: (x - 0.3) / ((x - 0.3) ** 2 + 0.01**2),
}

# Curves with local detail that set no constant and no rule of `smooth`.
UNSEEN = {
    "sawtooth": lambda x: (2.6 * x**1.5) % 1,
    "box": lambda x: (np.abs(x - 0.6) < 0.12) + 0.3 * x,
    "flare": lambda x: (x > 0.3) * np.exp(-9 * (x - 0.3)),
    "two lines": lambda x: 1 / (1 + (50 * (x - 0.3)) ** 2) + 0.6 / (1 + (20 * (x - 0.7)) ** 2),
    "cusp": lambda x: np.abs(x - 0.45) ** 0.4,
    "ringing": lambda x: (x > 0.4) * (1 - np.exp(-8 * (x - 0.4)) * np.cos(45 * (x - 0.4))),
    "ramp": lambda x: np.clip(15 * (x - 0.5), 0, 1),
}
