from bench.estimator_rows import data
from bench.estimator_rows.spec import Function

ROWS = [Function("metrics.accuracy_score", data.labels, rows=1_000_000, features=5)]
