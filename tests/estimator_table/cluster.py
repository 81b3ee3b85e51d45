from emery.cluster import KMeans
from tests.estimator_table import Case

CASES = {
    KMeans: Case(
        exempt={
            "check_sample_weight_equivalence_on_dense_data": (
                "the check shuffles the rows, which changes the random start; "
                "scikit-learn's fails too"
            )
        }
    )
}
