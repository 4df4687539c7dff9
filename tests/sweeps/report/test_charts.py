from sweeps.report.charts import canvas
from sweeps.report.charts.search import importance_chart


def test_long_names_that_differ_at_their_ends_each_get_a_bar():
    with canvas.style():
        svg = importance_chart({f"activation_student_t_of.layer{n}": 0.5 for n in (0, 1)}).svg
    assert ".layer0<" in svg and ".layer1<" in svg
