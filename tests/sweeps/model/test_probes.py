from sweeps.model.probes import made_up


def test_a_probe_has_the_form_of_the_rows_and_none_of_their_rare_words():
    items = [({"text": f"patient{n} has a cough"}, "ill") for n in range(20)]
    rows = made_up(items)
    assert [label for _, label in rows] == ["ill"] * 4
    assert {word for row, _ in rows for word in row["text"].split()} <= {"has", "a", "cough", "ill"}
    assert made_up([([0.5], 1)]) == []
