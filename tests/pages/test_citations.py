import pytest

from readoutbench.pages.citations import citation


@pytest.mark.parametrize(
    ("entry", "text"),
    [
        (
            """@article{key, author = {Schulze Buschoff, Luca M. and Elif Akata}, year = 2025,
            title = {{ResNet}, again:
              a = b}, journal = "Cognition, \\& more"}""",
            "Schulze Buschoff and Akata (2025). ResNet, again: a = b. Cognition, & more.",
        ),
        (r"@misc{key, title = {Blocks.}, author = {M{\"u}ller, A. and others}}", "Muller et al. Blocks."),
        ("Plain words", "Plain words"),
    ],
)
def test_an_entry_reads_as_a_reference(entry, text):
    assert citation(entry).text == text


def test_a_doi_is_a_link_to_nowhere_else():
    assert citation('@misc{key, doi = {10.5334/jopd "ai"}}').address.startswith(
        "https://doi.org/10.5334/jopd%20"
    )
