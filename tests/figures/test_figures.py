import torch

from vitbook.figures import Table
from vitbook.figures.curves import draw_curves
from vitbook.figures.pictures import draw_gallery, draw_prediction
from vitbook.training.history import History


def test_a_table_keeps_text_as_text():
    table = Table(["<b>name</b>", "count"], [("a & b", 12345)], "<i>")
    assert repr(table) == "<b>name</b>  count\na & b        12,345\n<i>"
    html = table._repr_html_()
    assert "&lt;b&gt;name" in html and "a &amp; b" in html and "<b>" not in html and "<i>" not in html


def test_class_names_are_not_read_as_mathematics():
    name, image = r"$\notacommand$", torch.zeros(3, 4, 6, dtype=torch.uint8)
    prediction, gallery = draw_prediction(image, [(name, 0.7)]), draw_gallery([image], [name])
    for figure in (prediction, gallery):
        figure.draw_without_rendering()
    assert prediction.axes[1].get_yticklabels()[0].get_text() == gallery.axes[0].get_title() == name


def test_curves_plot_the_history():
    left, right = draw_curves({"run": History([2.0, 1.0], [{"epoch": 2, "accuracy": 0.75}])}).axes
    assert left.lines[0].get_xydata().tolist() == [[1, 2], [2, 1]]
    assert right.lines[0].get_xydata().tolist() == [[2, 0.75]]
