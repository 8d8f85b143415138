"""What a user would write in place of `aloof rank`. The arguments are a CSV file, k, the algorithm and the rows."""

import sys

import pandas as pd
from sklearn.neighbors import LocalOutlierFactor

file, k, algorithm, top = sys.argv[1:]
table = pd.read_csv(file)
table["score"] = -LocalOutlierFactor(int(k), algorithm=algorithm).fit(table).negative_outlier_factor_
table.nlargest(int(top), "score").to_csv(sys.stdout, index_label="row")
