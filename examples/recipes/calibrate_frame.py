"""Fits a calibrator on a table with `score`, `correct` and `group`: python3 calibrate_frame.py rows.csv out.json"""

import sys

import calibrev
import pandas as pd
from sklearn.model_selection import GroupShuffleSplit

rows = pd.read_csv(sys.argv[1])
X, y = rows[["score", "group"]], rows["correct"]
training, test = next(GroupShuffleSplit(test_size=0.3, random_state=0).split(X, y, rows["group"]))
calibrator = calibrev.Calibrator().fit(X.iloc[training], y.iloc[training])
held_out = calibrator.evaluate(X.iloc[test], y.iloc[test])
print(f"ECE {held_out.ece:.3f}, where perfect calibration shows {held_out.ece_noise_floor:.3f}; skill {held_out.skill}")
calibrator.save(sys.argv[2])
