"""Videos of different lengths, with Physion v1's own: every contact counts, and no length does."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from readoutbench import statistics
from readoutbench.evaluation.scoring import ability
from readoutbench.evaluation.strata import decided
from readoutbench_benchmarks.contact import Detection


@pytest.fixture(scope="module")
def design(real_data):
    rows = pd.read_csv(real_data / "physion-v1/generator_trial_metadata.csv")
    contact = rows["first_target_contact_zone_frame"]
    videos = rows[["scenario"]].assign(
        label=contact.notna(), contact_frame=contact, n_frames=rows["num_frames"], fps=100.0
    )
    parts = (
        videos.assign(id=rows["stim_ID"] + split, split=split) for split in ("train", "validation", "test")
    )
    table = pd.concat(parts, ignore_index=True)
    return Detection().cut(table.assign(group=table["id"]))


def answers(design, scores):
    pooled = design.pooled(scores[design.rows["split"] != "train"])
    return decided(design.table, pooled, design.validate(pooled)["threshold"])


def test_a_perfect_detector_of_snippets_scores_one(design):
    assert ability(answers(design, design.rows["label"].fillna(0)))["accuracy"].value == 1


@pytest.mark.parametrize("shared", [0, 0.7, 1])
def test_noise_is_at_chance_in_every_scenario(design, shared):
    """`shared` of the noise's variance is the same for all of a video's snippets."""
    video = statistics.codes(design.rows["stimulus"])
    found = []
    for seed in range(12):
        rng = np.random.default_rng(seed)
        noise = shared**0.5 * rng.normal(size=video.max() + 1)[video] + (1 - shared) ** 0.5 * rng.normal(
            size=len(video)
        )
        test = answers(design, pd.Series(expit(noise), design.rows.index))
        right = test["decision"] == test["label"]
        found.append(right.groupby([test["scenario"], test["label"]]).mean().groupby("scenario").mean())
    assert np.abs(np.mean(found, axis=0) - 0.5).max() < 0.04
