"""Write the example files, all of which are simulated: python examples/simulate.py."""

from pathlib import Path

import numpy as np

rng, folder = np.random.default_rng(1), Path(__file__).parent

time = np.arange(201) / 50
angle = 0.8 * np.exp(-0.45 * time) * np.cos(4.4 * time) + rng.normal(0, 0.03, len(time))
(folder / "pendulum.csv").write_text(
    "# Simulated: 0.8 exp(-0.45 t) cos(4.4 t) rad, plus normal noise of 0.03 rad.\ntime,angle\n"
    + "".join(f"{t:.2f},{a:.4f}\n" for t, a in zip(time, angle, strict=True))
)

lines = ["# Simulated: logistic growth in cm, plus normal noise of 1 cm.", "plant,date,height"]
for plant, midpoint, top in ("A", 35, 80), ("B", 50, 95), ("C", 42, 60), ("D", 60, 110):
    for day in np.sort(rng.choice(100, 40, replace=False)):
        height = 4 + top / (1 + np.exp((midpoint - day) / 9)) + rng.normal()
        lines.append(f"{plant},{np.datetime64('2026-04-01') + day},{height:.1f}")
(folder / "plants.csv").write_text("\n".join(lines) + "\n")

month = np.arange(180)
rain = rng.gamma(2, 30, 180)
season = (1 + month / 360) * (np.cos(np.pi * (month - 1) / 6) + 0.3 * np.cos(np.pi * month / 3))
nitrate = 6 + np.sin(month / 45) + season + 0.01 * rain - 1.5 * (month >= 120)
nitrate += rng.normal(0, 0.25, 180)
dates = (np.datetime64("2010-01") + month).astype("M8[D]")
(folder / "river.csv").write_text(
    "# Simulated: nitrate in mg/l. It rises 0.01 with each mm of rain, and drops 1.5 in 2020.\n"
    "date,nitrate,rain\n"
    + "".join(f"{d},{n:.2f},{r:.0f}\n" for d, n, r in zip(dates, nitrate, rain, strict=True))
)

lines = ["# Simulated: weights in g. Diet B adds up to 30 g.", "animal,diet,day,weight"]
for animal in range(24):
    diet, start, gain = "AB"[animal % 2], rng.normal(50, 5), rng.normal(200, 20)
    for day in np.sort(rng.choice(60, rng.integers(5, 10), replace=False)):
        weight = start + (gain + 30 * (diet == "B")) / (1 + np.exp((28 - day) / 8))
        lines.append(f"{animal + 1},{diet},{day},{weight + rng.normal(0, 3):.1f}")
(folder / "diets.csv").write_text("\n".join(lines) + "\n")
