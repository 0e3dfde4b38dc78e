from benchmarks.speed.official import measure


def test_both_sides_reach_a_score():
    [row] = measure(videos=12, model="test_resnet", pretrained=False)
    assert row["ours_s"] > 0 and row["peer_s"] > 0
    assert row["agreement"].endswith("of 2 test decisions")
