from app.offline.datasets import splits


def get_subjects(photos):
    return {photo.subject for photo in photos}


def test_lfw_parts_are_disjoint_and_the_network_part_has_no_view_2_subject(lfw):
    split = splits.split_lfw_training(lfw)
    parts = [split.network, split.fitting, split.calibration, splits.list_lfw_reporting(lfw)]
    assert sum(len(get_subjects(part)) for part in parts) == 5749
    assert len(set().union(*map(get_subjects, parts))) == 5749
    assert not get_subjects(split.network) & set((lfw / "pairs.txt").read_text().split())


def test_fairface_excludes_children_and_duplicate_files(tmp_path):
    (tmp_path / "val").mkdir()
    rows = [("20-29", "a"), ("03-Sep", "b"), ("Oct-19", "c"), ("30-39", "a"), ("more than 70", "d")]
    lines = ["file,age,gender,race,service_test"]
    for number, (age, content) in enumerate(rows):
        (tmp_path / f"val/{number}.jpg").write_text(content)
        lines.append(f"val/{number}.jpg,{age},Female,Latino_Hispanic,TRUE")
    (tmp_path / "fairface_label_val.csv").write_text("\n".join(lines))
    photos = splits.list_fairface_reporting(tmp_path)
    assert [photo.path.name for photo in photos] == ["0.jpg", "4.jpg"]
    assert photos[0].group == "Latino Hispanic female"


def test_fairface_holds_out_multiples_of_8_and_drops_repeats(tmp_path, monkeypatch):
    (tmp_path / "train").mkdir()
    lines = ["file,age,gender,race,service_test"]
    for number in range(1, 201):
        (tmp_path / f"train/{number}.jpg").write_text(str(number))
        lines.append(f"train/{number}.jpg,20-29,Male,Black,True")
    (tmp_path / "fairface_label_train.csv").write_text("\n".join(lines))
    (tmp_path / "repeats.txt").write_text("train/16.jpg\nval/24.jpg\n")
    monkeypatch.setattr(splits, "FAIRFACE_REPEATS", tmp_path / "repeats.txt")
    split = splits.split_fairface_training(tmp_path)
    held_out = sorted(int(photo.path.stem) for photo in split.fitting + split.calibration)
    assert held_out == [8, *range(24, 201, 8)]
    assert split.fitting and split.calibration and len(split.network) == 175


def test_wider_events_are_for_training_or_for_reporting(tmp_path):
    for event in ("0--Parade", "1--Handshaking", "12--Group", "14--Traffic"):
        (tmp_path / event).mkdir()
        (tmp_path / event / "scene.jpg").touch()
    training, reporting = (splits.list_wider_scenes(tmp_path, each) for each in (False, True))
    assert [path.parent.name for path in training] == ["1--Handshaking", "14--Traffic"]
    assert [path.parent.name for path in reporting] == ["0--Parade", "12--Group"]
