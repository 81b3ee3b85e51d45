from emery.cluster import KMeans, MiniBatchKMeans
from tests.estimator_table import Case

RANDOM_START = Case(
    exempt={
        f"check_sample_weight_equivalence_on_{form}_data": (
            "the check shuffles the rows, which changes the random start; scikit-learn's fails too"
        )
        for form in ("dense", "sparse")
    }
)

CASES = {KMeans: RANDOM_START, MiniBatchKMeans: RANDOM_START}
