"""TensorBoard's event files, and the curves that are read from them."""

import struct
import time

import pytest
from tensorboardX.proto.event_pb2 import Event
from tensorboardX.record_writer import masked_crc32c

from sweeps.backends.function.curves import Curves
from sweeps.backends.function.event_files import EventReports
from sweeps.backends.function.event_records import EventFile
from sweeps.backends.function.resuming import continued
from tests.scripts import run, values, write_project

FILE = "events.out.tfevents.1.host"


def framed(content):
    length = struct.pack("<Q", len(content))
    checksums = [struct.pack("<I", masked_crc32c(part)) for part in (length, content)]
    return length + checksums[0] + content + checksums[1]


def record(tag, step, **value):
    event = Event(wall_time=time.time(), step=step, summary={"value": [{"tag": tag, **value}]})
    return framed(event.SerializeToString())


def log(folder, tag, curve, name=FILE, first_step=0):
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / name).open("ab") as file:
        for step, value in enumerate(curve, first_step):
            file.write(record(tag, step, simple_value=value))


@pytest.fixture
def read(tmp_path):
    """Reads what has been logged within `tmp_path` since the test began."""
    events = EventReports(tmp_path, tmp_path / "site")

    def curves_for(*wanted):
        curves = Curves(wanted)
        for report in events.read(has_ended=True):
            curves.add(report)
        return curves

    return curves_for


def curve(curves, name):
    return [point.value for point in curves.of(name)]


@pytest.mark.parametrize(
    ("value", "number"),
    [
        ({"simple_value": 0.25}, 0.25),
        ({"simple_value": 0.0}, 0),
        ({"tensor": {"dtype": "DT_FLOAT", "float_val": [0.25]}}, 0.25),
        ({"tensor": {"dtype": "DT_DOUBLE", "double_val": [0.1]}}, 0.1),
        ({"tensor": {"dtype": "DT_INT32", "int_val": [-3]}}, -3),
        ({"tensor": {"dtype": "DT_FLOAT", "tensor_content": struct.pack("<f", 0.25)}}, 0.25),
        ({"tensor": {"dtype": "DT_STRING", "string_val": [b"0.25"]}}, None),
        ({"tensor": {"dtype": "DT_FLOAT", "tensor_shape": {"dim": [{"size": 2}]}}}, None),
        ({"histo": {"min": 0.25}}, None),
        ({"image": {"encoded_image_string": b"x" * 300}}, None),
    ],
)
def test_a_scalar_is_read_in_each_form_and_nothing_else_is(tmp_path, value, number):
    (tmp_path / FILE).write_bytes(record("a", 300, **value) + record("b", 2**40, simple_value=1))
    scalars = [(x.tag, x.step, x.value) for x in EventFile(tmp_path / FILE).read()]
    assert scalars[:-1] == ([] if number is None else [("a", 300, number)])
    assert scalars[-1] == ("b", 2**40, 1)


def test_a_record_is_read_once_when_its_last_byte_has_come(tmp_path):
    records = [record("loss", step, simple_value=step) for step in (1, 2)]
    file, whole, arrivals = EventFile(tmp_path / FILE), b"".join(records), []
    for size in range(len(whole) + 1):
        file.path.write_bytes(whole[:size])
        arrivals += [(size, scalar.value) for scalar in file.read()]
    assert arrivals == [(len(records[0]), 1), (len(whole), 2)]


def test_damaged_records_and_other_files_give_no_scalars(tmp_path):
    good = record("loss", 1, simple_value=0.5)
    damaged = good.replace(struct.pack("<f", 0.5), struct.pack("<f", 0.25))
    (tmp_path / FILE).write_bytes(damaged + framed(b"\xff\xff") + good + bytes(40))
    assert [scalar.value for scalar in EventFile(tmp_path / FILE).read()] == [0.5]
    (tmp_path / FILE).write_text("These are notes on tfevents, and no records.")
    assert EventFile(tmp_path / FILE).read() == []
    assert EventFile(tmp_path / "removed").read() == []


@pytest.mark.parametrize(
    ("folder", "other_folder", "tag", "wanted"),
    [
        ("runs/loss_val", "runs/loss_train", "loss", "loss/val"),
        ("runs/a/loss/val", "runs/a/loss/train", "a/loss", "a/loss/val"),
        ("logs/validation", "logs/train", "epoch_loss", "val_loss"),
        ("logs/validation", "logs/train", "epoch_loss", "validation/epoch_loss"),
        ("logs/val", "logs/test", "fit", "val/fit"),
        ("fold_1", "fold_0", "val_loss", "fold_1/val_loss"),
    ],
)
def test_a_folder_tells_curves_of_one_tag_apart(tmp_path, read, folder, other_folder, tag, wanted):
    log(tmp_path / other_folder, tag, [9, 8, 7])
    log(tmp_path / folder, tag, [3, 2, 1])
    assert curve(read(wanted), wanted) == [3, 2, 1]


def test_a_tag_alone_serves_if_one_folder_has_its_curve(tmp_path, read):
    log(tmp_path / "runs/test", "loss", [3, 2, 1])
    log(tmp_path / "runs/test/1767178800.5", "loss", [1])
    log(tmp_path / "runs/train", "val_acc", [0.5])
    curves = read("test_loss", "val_acc")
    assert curve(curves, "test_loss") == [3, 2, 1] and curve(curves, "val_acc") == [0.5]


def test_a_tag_with_several_curves_is_not_guessed_and_their_names_are_listed(tmp_path, read):
    for fold in ("fold_0", "fold_1"):
        log(tmp_path / fold, "val_loss", [3, 2, 1])
    curves = read("val_loss")
    assert curves.of("val_loss") == [] and curves.last_scores() == {}
    explanation = curves.seen.explain(["val_loss"], "search.metric", is_script=True)
    assert explanation.startswith("it gave fold_0/val_loss, fold_1/val_loss, and")


def test_ranks_give_one_curve_and_a_later_writer_goes_on_with_it(tmp_path, read):
    for rank in (0, 1):
        log(tmp_path, "lr", [0.1], f"{FILE}.{rank}")
    for rank in (0, 1):
        log(tmp_path, "loss", [3 + rank, 2 + rank], f"{FILE}.{rank}")
    log(tmp_path, "loss", [1, 0.5], f"{FILE}.later")
    assert curve(read("loss"), "loss") == [3, 2, 1, 0.5]


def test_scalars_without_steps_are_a_curve_too(tmp_path, read):
    for value in (3, 2, 1):
        log(tmp_path, "loss", [value])
    assert read("loss").series() == {"loss": [(1, 3), (2, 2), (3, 1)]}


def test_a_resumed_run_goes_on_with_its_curve_in_another_folder(tmp_path, read):
    log(tmp_path / "first", "loss", [5, 4, 9], first_step=1)
    earlier = read("loss")
    log(tmp_path / "second", "loss", [3, 2], first_step=3)
    assert curve(continued(earlier, read("loss"), ["loss"]), "loss") == [5, 4, 3, 2]


SCRIPT = """
    folder = Path(sys.argv[2])
    folder.mkdir(parents=True, exist_ok=True)
    (folder / f"events.out.tfevents.{x}").write_bytes(Path(f"{x:.0f}.records").read_bytes())
    Path("events.out.tfevents.copied").write_bytes(Path("old.records").read_bytes())
    print("val_loss=0.1")
    """


@pytest.mark.parametrize("place", ["runs/old", "../beside", "{outside}"])
def test_a_trial_is_scored_by_its_own_events_wherever_it_writes_them(tmp_path, place):
    soon = time.time() + 3600
    files = {f"runs/old/{FILE}": record("val/loss", 9, simple_value=99)}
    old = Event(wall_time=1e9, step=8, summary={"value": [{"tag": "val_loss", "simple_value": 9}]})
    files["old.records"] = framed(old.SerializeToString())
    for x in (1, 2):
        summary = {"value": [{"tag": "val/loss", "simple_value": x / 16}]}
        files[f"{x}.records"] = framed(Event(wall_time=soon, summary=summary).SerializeToString())
    file = write_project(
        tmp_path / "project",
        SCRIPT,
        files,
        command=f"python train.py {{x}} {place.format(outside=tmp_path / 'outside')}",
        params={"x": [1, 2]},
        search={"sampler": "grid", "metric": "val_loss"},
    )
    assert values(run(file)) == [0.0625, 0.125]
