from emery.svm import SVC, SVR
from tests.estimator_table import Case

WEIGHTS = dict.fromkeys(
    [f"check_sample_weight_equivalence_on_{form}_data" for form in ("dense", "sparse")],
    'gamma="scale" ignores weights, and the solver stops at tol; scikit-learn\'s fail too',
)

CASES = {SVC: Case({"probability": True}, WEIGHTS), SVR: Case(exempt=WEIGHTS)}
