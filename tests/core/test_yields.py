from sbo.core.yields import Yield


def test_a_reliability_is_not_claimed_on_an_interval_that_allows_far_more_failures():
    sure, unsure = (Yield({}, 7, 0.99, low, 1.0, reliability=0.95, reached=True) for low in (0.93, 0.62))
    for words in (Yield.sentence, str):
        assert "It keeps the reliability of 95%" in words(sure)
        assert "It keeps" not in words(unsure)
        assert "too wide to confirm" in words(unsure)
