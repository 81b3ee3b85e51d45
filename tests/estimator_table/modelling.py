from emery.modelling import Predictor
from tests.estimator_table import Case

CASES = {Predictor: Case({"epochs": 5})}
