from emery.compose import ColumnTransformer
from emery.dummy import DummyClassifier, DummyRegressor
from emery.pipeline import Pipeline
from emery.preprocessing import (
    FeatureCross,
    FunctionTransformer,
    Normalizer,
    OneHotEncoder,
    OrdinalEncoder,
    StandardScaler,
)
from tests.estimator_table import Case

BAD_DATA = "test_bad_data_is_refused_by_name"
BY_NAME = "test_columns_are_checked_by_name"
FORMS = "test_the_form_of_the_input_does_not_matter"
COLUMN_NAMES = "check_dataframe_column_names_consistency"

ENCODER = {BAD_DATA: "any value can be a category"}
DUMMY = dict.fromkeys([BAD_DATA, BY_NAME, COLUMN_NAMES], "it does not look at X")

CASES = {
    OneHotEncoder: Case({"handle_unknown": "ignore", "sparse_output": False}, ENCODER),
    OrdinalEncoder: Case({"handle_unknown": "use_encoded_value", "unknown_value": -1}, ENCODER),
    FeatureCross: Case({"sparse_output": False}, ENCODER),
    FunctionTransformer: Case({"validate": True, "feature_names_out": "one-to-one"}),
    DummyClassifier: Case(exempt=DUMMY),
    DummyRegressor: Case(exempt=DUMMY),
    Pipeline: Case(
        {"steps": [("unit", Normalizer()), ("scale", StandardScaler())]},
        {
            BAD_DATA: "the step that complains is named",
            **dict.fromkeys(
                ["check_dont_overwrite_parameters", "check_estimators_overwrite_params"],
                "it fits its steps in place, as scikit-learn's does",
            ),
        },
    ),
    ColumnTransformer: Case(
        {"transformers": [("unit", Normalizer(), [0])], "remainder": StandardScaler()},
        {
            BAD_DATA: "the transformer that complains is named",
            **dict.fromkeys([BY_NAME, COLUMN_NAMES], "it finds columns by name, in any order"),
        },
    ),
}
