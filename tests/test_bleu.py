import math

import pytest

import emery
from emery.text import corpus_bleu


def bleu(references, hypotheses, **options):
    groups = [[sentence.split() for sentence in group] for group in references]
    return corpus_bleu(groups, map(str.split, hypotheses), **options)


def test_counts_are_pooled_over_the_corpus():
    references = [["a b c d e f g"], ["p q r s t", "x p q z z z"]]
    # The first guess matches 4/5, 3/4, 2/3 and 1/2 of its n-grams, the second 4/4, 3/3, 2/2, 0/1.
    precision = (8 / 9 * 6 / 7 * 4 / 5 * 1 / 3) ** 0.25
    expected = precision * math.exp(1 - (7 + 5) / (5 + 4))
    assert bleu(references, ["a b c d x", "x p q r"]) == pytest.approx(expected)


def test_a_word_counts_as_often_as_one_reference_has_it():
    assert bleu([["a a b", "a c d"]], ["a a a a a"], max_order=1) == pytest.approx(2 / 5)


def test_the_shorter_of_two_equally_near_references_sets_the_penalty():
    assert bleu([["a b c d", "a b"]], ["a b c"], max_order=1) == 1


@pytest.mark.parametrize("guess", ["", "a b c", "d c b a"])
def test_an_order_without_matches_scores_zero(guess):
    assert bleu([["a b c d"]], [guess]) == 0


def test_tensors_of_ids_are_compared_by_value():
    ids = emery.arange(10).view(2, 5)
    assert corpus_bleu(ids[:, None], ids) == 1


@pytest.mark.parametrize(
    ("references", "hypotheses", "error", "message"),
    [
        ([[["a"]]], ["a b"], TypeError, "each hypothesis must be a list"),
        ([["a", "b"]], [["a"]], TypeError, "each reference must be a list"),
        ([[1, 2]], [[1]], TypeError, "each reference must be a list"),
        ([[["a"]]], [["a"], ["b"]], ValueError, "2 hypotheses and 1 lists"),
        ([[]], [["a"]], ValueError, "1 of them empty"),
        ([], [], ValueError, "0 hypotheses"),
    ],
)
def test_bad_input(references, hypotheses, error, message):
    with pytest.raises(error, match=message):
        corpus_bleu(references, hypotheses)
