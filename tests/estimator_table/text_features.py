from emery.feature_extraction.text import TfidfTransformer
from tests.estimator_table import Case

OUTPUT_CHECKS = (
    "check_set_output_transform",
    "check_set_output_transform_pandas",
    "check_set_output_transform_polars",
    "check_global_output_transform_pandas",
)

CASES = {
    TfidfTransformer: Case(
        exempt=dict.fromkeys(OUTPUT_CHECKS, "it is always sparse; scikit-learn's has no set_output")
    ),
}
