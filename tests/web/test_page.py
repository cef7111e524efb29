"""The console at /, in Chromium, against a real server that runs under a path prefix."""

import os
import re
import signal
from datetime import UTC, datetime, timedelta

import pytest
from playwright.sync_api import expect

from app.gallery.audit import PendingEvent
from app.gallery.keys import Role
from app.gallery.rows import FaceRecord, insert_faces
from app.gallery.schema import templates
from app.gallery.templates import build_template_row
from tests.images import compose_scene, encode_image, encode_with_orientation, open_image
from tests.web.actions import (
    VIEW,
    assert_accessible,
    assert_no_overflow,
    build_subject_view,
    build_upload,
    confirm_dialog,
    get_button,
    get_name_input,
    get_verdict,
    open_view,
    press_by_keyboard,
    set_pair,
    set_photo,
    submit_name,
    transfer_files,
    type_by_keyboard,
)

expect.set_options(timeout=30_000)

HTML_ID = "<img src=x onerror=alert(1)> Zoë/?#%&+\"'"
PHONE = {"viewport": {"width": 360, "height": 740}, "is_mobile": True, "has_touch": True}


@pytest.fixture(scope="module")
def dark_photo(astronaut):
    return encode_image(
        open_image(astronaut).crop((100, 0, 350, 250)).point(lambda level: level // 12)
    )


# Compare


def test_compare_shows_verdict_chart_and_same_photo(open_page, astronaut, collins_retake, hopper):
    page = open_page()
    set_pair(page, astronaut, collins_retake)
    expect(get_verdict(page)).to_contain_text("Same person")
    expect(page.locator("#probe circle")).to_have_count(39)
    expect(page.locator(".chart polygon")).to_have_count(2)
    expect(page.locator(".maps img").last).to_have_js_property("naturalWidth", 192)

    set_photo(page, encode_image(open_image(astronaut).crop((60, 0, 400, 300))), "#reference")
    expect(get_verdict(page)).to_contain_text("Match, but the same photo")

    set_photo(page, hopper, "#reference")
    expect(get_verdict(page)).to_contain_text("No match")
    expect(page.locator("#compare")).to_contain_text("not the chance that this result is wrong")
    score_x, threshold_x = (
        float(page.locator(f".chart line.{name}").get_attribute("x1"))
        for name in ("score", "threshold")
    )
    assert score_x < threshold_x


def test_rejected_photo_replaces_verdict_with_reason(open_page, astronaut, dark_photo):
    page = open_page()
    set_pair(page, astronaut, astronaut)
    expect(page.locator(".chart")).to_be_visible()
    set_photo(page, dark_photo, "#reference")
    expect(get_verdict(page)).to_contain_text("Second photo: The face is too dark")
    expect(page.locator("#reference .status")).to_contain_text("too dark")
    expect(page.locator(".chart")).to_have_count(0)
    set_photo(page, b"%PDF-1.7", "#reference", "scan.pdf")
    expect(page.locator("#reference .status")).to_contain_text("PDF")


def test_face_box_follows_exif_orientation(open_page, astronaut):
    page = open_page()
    scene = compose_scene((600, 1200), (open_image(astronaut), 1, (0, 600)))
    set_photo(page, encode_with_orientation(scene, 6), "#probe")
    box, stage = (page.locator(f"#probe {part}").bounding_box() for part in (".face-box", "img"))
    scale = stage["height"] / 1200
    nose_x = stage["x"] + stage["width"] / 2 + (224 - 300) * scale
    assert box["x"] < nose_x < box["x"] + box["width"]
    assert box["y"] < stage["y"] + (600 + 125) * scale < box["y"] + box["height"]


def test_clicked_face_is_compared_and_message_names_no_api_field(
    open_page, group_photo, collins_retake
):
    page = open_page()
    set_pair(page, collins_retake, group_photo)
    expect(get_verdict(page)).to_have_text(
        "Not comparedSecond photo: There are several faces. Select the one you mean in the photo."
    )
    get_button(page, "Face 2").click()
    expect(get_verdict(page)).to_contain_text("Same person")
    get_button(page, "Face 1").click()
    expect(get_verdict(page)).to_contain_text("No match")
    expect(get_button(page, "Face 1")).to_have_attribute("aria-pressed", "true")

    # The selection belongs to one photo. This one is HEIC, which Chromium cannot display.
    set_pair(page, encode_image(open_image(group_photo), "HEIF"), collins_retake)
    expect(page.locator("#probe .drop")).to_contain_text("cannot show")
    get_button(page, "Face 2").click()
    expect(get_verdict(page)).to_contain_text("Same person")


def test_consecutive_pastes_and_double_drop_fill_both_slots(open_page, collins_retake):
    page = open_page()

    def assert_file_names(probe, reference):
        expect(page.locator("#probe img")).to_have_attribute("alt", probe)
        expect(page.locator("#reference img")).to_have_attribute("alt", reference)

    page.locator("#probe .choose").focus()
    for names in ("ab", "cd"):
        for name in names:
            transfer_files(page, "paste", "#probe .choose", {name: collins_retake})
        assert_file_names(*names)
    transfer_files(page, "drop", "#reference", dict.fromkeys("ef", collins_retake))
    assert_file_names("f", "e")


# The camera


def test_photo_hidden_by_camera_is_never_sent(open_page, enroll, list_subjects, hopper):
    enroll("Grace", hopper)
    page = open_page()
    set_pair(page, hopper, hopper)
    expect(get_verdict(page)).to_contain_text("Match")
    page.locator("#probe .camera").click()
    expect(get_verdict(page)).to_contain_text("No result")
    get_button(page, "Cancel").click()
    expect(get_verdict(page)).to_contain_text("Match")

    for view, name in (("Enrol", "Eileen"), ("Verify", "Grace")):
        open_view(page, view)
        set_photo(page, hopper)
        get_button(page, "Camera").click()
        expect(page.locator(f"{VIEW} .status")).to_contain_text("Face the camera")
        submit_name(page, name)
        expect(get_verdict(page)).to_contain_text("Take the photo first")
    assert list_subjects() == {"Grace": 1}
    assert not page.locator("#enroll video").evaluate("(video) => video.srcObject.active")

    get_button(page, "Capture").click()
    expect(page.locator("#verify .status")).to_contain_text("Face found")
    get_button(page, "Verify").click()
    expect(get_verdict(page)).to_contain_text("No match")


# Settings


def test_settings_are_visible_where_they_apply(open_page, enroll, service, astronaut):
    enroll("Eileen", astronaut)
    page = open_page("verify")
    page.evaluate(
        """() => {
            const originalFetch = fetch;
            window.fetch = (url, options) => {
                if (url === "verify") window.sentFields = [...options.body.keys()];
                return originalFetch(url, options);
            };
        }"""
    )
    set_photo(page, astronaut)
    for method in service.methods().methods[1::-1]:
        page.get_by_label("Method").select_option(method.name)
        default_rate = f"1 in {round(1 / method.default_fmr):,}"
        expect(page.locator("[name=fmr] :checked")).to_have_text(f"{default_rate} (default)")
        submit_name(page, "Eileen")
        expect(page.locator("#verify")).to_contain_text(f"{method.name}, at most {default_rate} ")
        assert "fmr" not in page.evaluate("sentFields")

    open_view(page, "Compare")
    page.get_by_label("Strangers accepted").select_option("0.0001")
    for view in ("Identify", "Verify"):
        open_view(page, view)
        expect(page.locator(VIEW).get_by_label("Strangers accepted")).to_have_value("0.0001")
    get_button(page, "Verify").click()
    expect(page.locator("#verify")).to_contain_text("at most 1 in 10,000 strangers")


# Verify and identify


def test_verify_uses_clicked_face_and_clears_outdated_verdict(
    open_page, enroll, collins_retake, group_photo
):
    enroll(HTML_ID, collins_retake, metadata={"team": "<b>Flight</b>"})
    page = open_page(build_subject_view(HTML_ID))
    page.get_by_role("link", name="Verify a photo").click()
    expect(get_name_input(page)).to_have_value(HTML_ID)
    set_photo(page, group_photo)
    get_button(page, "Face 2").click()
    get_button(page, "Verify").click()
    expect(get_verdict(page)).to_contain_text("Same person")
    expect(page.locator("#verify .subject-card")).to_contain_text("team: <b>Flight</b>")
    get_button(page, "Face 1").click()
    expect(get_verdict(page)).to_contain_text("No result")
    get_button(page, "Verify").click()
    expect(get_verdict(page)).to_contain_text("No match")
    get_name_input(page).fill("Nobody")
    expect(get_verdict(page)).to_contain_text("No result")
    page.keyboard.press("Enter")
    expect(get_verdict(page)).to_contain_text("Nobody of that name")


def test_identify_labels_every_face(open_page, enroll, collins_retake, group_photo, dark_photo):
    enroll(HTML_ID, collins_retake)
    page = open_page("identify")
    placements = (open_image(group_photo), 1, (0, 0)), (open_image(dark_photo), 0.8, (1024, 0))
    set_photo(page, encode_image(compose_scene((1440, 512), *placements)))
    labels = page.locator("#identify .face-label")
    expect(labels).to_have_text(["1 Unknown", f"2 {HTML_ID}", "3 Not checked"])
    hopper_x, collins_x, dark_x = (label.bounding_box()["x"] for label in labels.all())
    assert collins_x < hopper_x < dark_x
    expect(get_verdict(page)).to_contain_text("1 of 3 faces recognised")
    expect(page.locator("#identify li")).to_contain_text(["Unknown", HTML_ID, "too dark"])
    expect(page.locator("#identify .thumbnail img")).to_have_count(1)
    expect(page.locator("img[src=x]")).to_have_count(0)


# Enrolment


def test_refused_enrolment_keeps_photo_name_and_reason(
    open_page, enroll, list_subjects, astronaut, hopper, dark_photo
):
    enroll("Eileen", astronaut)
    page = open_page("enroll")
    set_photo(page, dark_photo, name="dark.jpg")
    submit_name(page, "Eileen")
    expect(get_verdict(page)).to_contain_text("dark.jpg: The face is too dark")
    open_view(page, "Subjects")
    open_view(page, "Enrol")
    expect(page.get_by_alt_text("dark.jpg")).to_be_visible()
    expect(get_name_input(page)).to_have_value("Eileen")
    set_photo(page, hopper)
    expect(page.locator("#enroll .status")).to_contain_text("Face found")
    expect(get_verdict(page)).to_contain_text("dark.jpg: The face is too dark")

    get_button(page, "Enrol").click()
    expect(get_button(page, "Enrol anyway")).to_be_visible()
    assert "force" not in get_verdict(page).text_content()
    # The override applies only to the name and photo that were refused.
    get_name_input(page).fill("Eileen ")
    expect(get_button(page, "Enrol anyway")).to_have_count(0)
    assert list_subjects() == {"Eileen": 1}
    get_button(page, "Enrol").click()
    get_button(page, "Enrol anyway").click()
    expect(get_verdict(page)).to_have_text("Enrolled")
    assert list_subjects() == {"Eileen": 2}


def test_override_is_not_offered_if_photo_changed_during_request(
    open_page, enroll, astronaut, hopper
):
    enroll("Eileen", astronaut)
    page = open_page("enroll")
    held_routes = []
    page.route("**/enroll", lambda route: held_routes.append(route))
    set_photo(page, hopper)
    with page.expect_request("**/enroll"):
        submit_name(page, "Eileen")
    set_photo(page, astronaut)
    held_routes[0].continue_()
    expect(get_verdict(page)).to_contain_text("Not enrolled")
    expect(get_button(page, "Enrol anyway")).to_have_count(0)


def test_duplicate_warning_shows_other_subject_and_merges(
    open_page, enroll, list_subjects, collins_retake, group_photo
):
    enroll(HTML_ID, collins_retake)
    page = open_page("enroll")
    set_photo(page, group_photo)
    submit_name(page, "Eileen")
    expect(get_verdict(page)).to_contain_text("Select the one you mean")
    get_button(page, "Face 2").click()
    get_button(page, "Enrol").click()
    expect(get_verdict(page)).to_contain_text("perhaps twice")
    expect(get_name_input(page)).to_have_value("")
    expect(page.locator(".duplicates bdi")).to_have_text([HTML_ID])
    expect(page.locator(".duplicates .thumbnail img")).to_be_visible()
    get_button(page, f"Merge into {HTML_ID}").click()
    confirm_dialog(page, "Merge")
    expect(page.locator("#face-count")).to_have_text("2 faces")
    assert list_subjects() == {HTML_ID: 2}


# Subjects


def copy_subject(service, collection, enrolment, subject_ids):
    """Insert the face and template of `enrolment` under each id, without running the models."""
    method, source = service.models.get_method(), enrolment.subject
    crop = service.get_face_image(source, enrolment.faces[0].id, collection=collection)
    vector = service.pipeline.embed_crop(crop, method)
    with service.gallery.database.begin_write() as connection:
        records = [FaceRecord(subject, crop, "digest") for subject in subject_ids]
        serials = insert_faces(connection, records, collection)
        rows = [build_template_row(serial, method, vector) for serial in serials]
        connection.execute(templates.insert(), rows)


def test_search_and_paging_with_1000_subjects(open_page, enroll, service, collection, astronaut):
    subject_ids = [f"<b>Person</b> {index:03}" for index in range(999)]
    copy_subject(service, collection, enroll(HTML_ID, astronaut), subject_ids)
    page = open_page("subjects")
    names, summary = page.locator("#subjects li bdi"), page.locator("#subjects .pager .note")
    expect(summary).to_have_text("1,000 subjects, page 1 of 42")
    expect(names).to_have_text(subject_ids[:24])
    expect(page.locator("#subjects .thumbnail img")).to_have_count(24)
    get_button(page, "Next").click()
    expect(names).to_have_text(subject_ids[24:48])
    get_button(page, "Previous").click()
    expect(names).to_have_text(subject_ids[:24])
    get_button(page, "Next").click()
    expect(summary).to_contain_text("page 2")

    search_input = page.get_by_role("searchbox")
    search_input.fill("</B> 01")
    expect(names).to_have_text(subject_ids[10:20])
    search_input.fill("nobody")
    expect(page.locator("#subjects")).to_contain_text("No name contains that")
    search_input.fill("zoe/?#%&+")
    expect(names).to_have_text([HTML_ID])
    names.click()
    expect(page.locator("#subject h2")).to_have_text(HTML_ID)
    expect(page.locator("#face-count")).to_have_text("1 face")
    page.go_back()
    expect(names).to_have_text([HTML_ID])
    expect(page.locator("main b, img[src=x]")).to_have_count(0)


def test_views_refresh_on_return_from_another_tab(
    open_page, enroll, service, collection, astronaut, hopper
):
    enroll("Eileen", astronaut)
    page = open_page("subjects")
    names = page.locator("#subjects li bdi")
    expect(names).to_have_text(["Eileen"])
    enroll("Grace", hopper)
    service.delete("Eileen", collection=collection)
    # Headless Chromium keeps every page visible and focused, so the test dispatches the events.
    page.evaluate("document.dispatchEvent(new Event('visibilitychange'))")
    expect(names).to_have_text(["Grace"])

    names.click()
    page.get_by_label("Metadata").fill("unsaved")
    enroll("Grace", astronaut, force=True, metadata={"room": 1})
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#face-count")).to_have_text("2 faces")
    expect(page.get_by_label("Metadata")).to_have_value("unsaved")
    service.delete("Grace", collection=collection)
    page.evaluate("dispatchEvent(new Event('focus'))")
    expect(page.locator("#subject-status")).to_contain_text("Nobody of that name")
    expect(page.locator(".face-grid")).to_be_hidden()


def test_add_and_delete_faces(open_page, enroll, service, collection, astronaut, collins_retake):
    first_id = enroll(HTML_ID, astronaut).faces[0].id
    page = open_page(build_subject_view(HTML_ID))
    set_photo(page, collins_retake)
    get_button(page, "Add to this subject").click()
    expect(page.locator(".face-grid img")).to_have_count(2)
    get_button(page, "Delete face 1").click()
    confirm_dialog(page, "Cancel")
    get_button(page, "Delete face 2").click()
    confirm_dialog(page, "Delete")
    expect(page.locator("#face-count")).to_have_text("1 face")
    assert [face.id for face in service.subject(HTML_ID, collection=collection).faces] == [first_id]
    get_button(page, "Delete face 1").click()
    expect(page.locator("#confirm-dialog")).to_contain_text("the subject is deleted too")
    confirm_dialog(page, "Delete")
    expect(page.locator("#subjects")).to_contain_text("Nobody is enrolled")


def test_rename_and_merge(open_page, enroll, list_subjects, astronaut, hopper):
    enroll("Eileen", astronaut)
    enroll("Grace", hopper)
    page = open_page(build_subject_view("Eileen"))
    form, dialog = page.locator("#rename"), page.locator("#confirm-dialog")

    def submit_target(name, action):
        form.get_by_role("textbox").fill(name)
        get_button(form, action).click()

    submit_target("Grace", "Rename")
    expect(form).to_contain_text("Another subject has that name")
    submit_target("Grase", "Merge")
    expect(form).to_contain_text("Nobody of that name")
    submit_target(HTML_ID, "Rename")
    expect(page.locator("#subject h2")).to_have_text(HTML_ID)

    submit_target("Grace", "Merge")
    expect(dialog.locator("img")).to_have_count(2)
    confirm_dialog(page, "Merge")
    expect(dialog).to_contain_text("These faces do not match")
    confirm_dialog(page, "Cancel")
    assert list_subjects() == {HTML_ID: 1, "Grace": 1}
    submit_target("Grace", "Merge")
    confirm_dialog(page, "Merge")
    confirm_dialog(page, "Merge anyway")
    expect(page.locator("#subject h2")).to_have_text("Grace")
    assert list_subjects() == {"Grace": 2}


def test_metadata_and_expiry_round_trip(open_page, enroll, service, collection, astronaut):
    expiry = datetime(2099, 1, 1, 12, 0, 30, tzinfo=UTC)
    enroll("Eileen", astronaut, metadata={"badge": 2**53 + 1}, expires_at=expiry)
    page = open_page(build_subject_view("Eileen"), timezone_id="Asia/Tokyo")
    metadata_input, expiry_input = page.get_by_label("Metadata"), page.get_by_label("Erase after")

    def save_details(expected_message="Saved."):
        with page.expect_response(lambda response: response.request.method == "PATCH"):
            get_button(page, "Save").click()
        expect(page.locator("#details .verdict")).to_contain_text(expected_message)
        subject = service.subject("Eileen", collection=collection)
        return subject.metadata, subject.expires_at

    expect(expiry_input).to_have_value("2099-01-01T21:00")
    metadata_input.fill(metadata_input.input_value().replace("{", '{"note": "</textarea>",'))
    metadata = {"note": "</textarea>", "badge": 2**53 + 1}
    assert save_details() == (metadata, expiry)
    expiry_input.fill("2001-01-01T09:00")
    assert save_details("in the future") == (metadata, expiry)
    expiry_input.fill("2098-01-01T09:00")
    assert save_details() == (metadata, datetime(2098, 1, 1, tzinfo=UTC))
    metadata_input.fill("[1]")
    assert save_details("JSON object")[0] == metadata
    metadata_input.fill("")
    expiry_input.fill("")
    assert save_details() == ({}, None)
    metadata_input.fill("{")
    get_button(page, "Save").click()
    expect(page.locator("#details .verdict")).to_contain_text("JSON object")


def test_audit_log_lists_newest_first(open_page, enroll, service, collection, astronaut, hopper):
    enroll(HTML_ID, astronaut)
    # More than one response of GET /audit holds.
    with service.gallery.database.begin_write() as connection:
        events = [PendingEvent("identify", collection) for _ in range(1000)]
        service.gallery.audit.insert_events(connection, *events)
    with service.audit_as(key="front-door"):
        service.verify(hopper, subject=HTML_ID, collection=collection)

    page = open_page("audit", is_isolated=True)
    rows, summary = page.locator(f"{VIEW} tbody tr"), page.locator(f"{VIEW} .pager .note")
    expect(summary).to_have_text("1,002 events, page 1 of 51")
    expect(rows.first.locator("td")).to_contain_text(["verify", HTML_ID, "no match", "front-door"])
    get_button(page, "Next").click()
    expect(rows.first).to_contain_text("identify")
    get_button(page, "Previous").click()
    rows.first.get_by_role("link").click()
    expect(rows).to_contain_text(["verify", "enrol"])
    expect(summary).to_have_text("2 events")
    page.locator(VIEW).get_by_label("Include viewing").check()
    expect(page.locator(".face-grid img")).to_be_visible()
    page.locator(VIEW).get_by_label("Period").select_option("60")
    expect(rows.first).to_contain_text("get face image")

    page.clock.set_fixed_time(datetime.now(UTC) + timedelta(minutes=10))
    page.locator(VIEW).get_by_label("Period").select_option("5")
    expect(summary).to_have_text("0 events")


def test_audit_log_reports_truncation(open_page, service, collection):
    with service.gallery.database.begin_write() as connection:
        events = [PendingEvent("identify", collection) for _ in range(10_001)]
        service.gallery.audit.insert_events(connection, *events)
    expect(open_page("audit").locator(VIEW)).to_contain_text("Only the oldest 10,000 events")


# Collections and keys


def test_select_create_and_delete_collection(
    open_page, enroll, service, collection, astronaut, hopper
):
    other = f"{collection}-b"
    enroll("Eileen", astronaut)
    page = open_page("enroll")
    open_button = page.locator("#open-collections")
    set_photo(page, hopper)
    submit_name(page, "Eileen")
    expect(get_button(page, "Enrol anyway")).to_be_visible()
    open_button.click()
    page.get_by_label("Collection name").fill(other)
    page.keyboard.press("Enter")
    expect(open_button).to_contain_text(other)
    expect(get_button(page, "Enrol anyway")).to_have_count(0)
    submit_name(page, "Grace")
    expect(get_verdict(page)).to_have_text("Enrolled")
    open_view(page, "Subjects")
    page.reload()
    expect(page.locator("#subjects li bdi")).to_have_text(["Grace"])

    open_button.click()
    get_button(page, f"Delete {other}").click()
    expect(page.locator("#confirm-dialog")).to_contain_text("1 subject, 1 face")
    confirm_dialog(page, "Delete")
    expect(page.locator("#subjects")).to_contain_text("Nobody is enrolled")
    get_button(page, f"Open {collection}").click()
    expect(page.locator("#subjects li bdi")).to_have_text(["Eileen"])
    assert service.list_collections(other).collections == []


def test_enter_change_and_forget_key(open_page, service, collection):
    page = open_page(key=None)
    status = page.locator("#key-status")

    def submit_key(key):
        page.get_by_role("textbox", name="Key").fill(key)
        with page.expect_event("load"):
            page.keyboard.press("Enter")

    expect(status).to_have_text("This server needs a key.")
    submit_key("wrong")
    expect(status).to_have_text("That key was refused.")
    for role, tab_count in ((Role.ADMIN, 6), (Role.VERIFY, 2)):
        submit_key(service.keys.create_key(f"{collection}-{role}", role))
        expect(page.locator("nav a:visible")).to_have_count(tab_count)
        expect(page.locator("#open-collections bdi")).to_have_text("default")
        get_button(page, "Key").click()
    get_button(page, "Forget key").click()
    expect(status).to_have_text("This server needs a key.")
    assert "lf_" not in page.evaluate("JSON.stringify([sessionStorage, localStorage])")


@pytest.mark.parametrize(
    ("role", "tab_count"), [(Role.VERIFY, 2), (Role.IDENTIFY, 3), (Role.ENROLL, 5), (Role.ADMIN, 6)]
)
def test_bound_key_is_offered_only_what_its_role_allows(
    open_page, enroll, service, collection, collins_retake, group_photo, hopper, role, tab_count
):
    enroll("Eileen", collins_retake)
    key = service.keys.create_key(collection, role, collection)
    page = open_page("verify", key=key, collection=None)
    statuses = []
    page.on("response", lambda response: statuses.append(response.status))
    expect(page.locator("nav a:visible")).to_have_count(tab_count)
    set_photo(page, group_photo)
    get_button(page, "Face 2").click()
    submit_name(page, "Eileen")
    expect(get_verdict(page)).to_contain_text("Same person")
    open_view(page, "Compare")
    set_pair(page, collins_retake, hopper)
    expect(get_verdict(page)).to_contain_text("No match")

    if role.includes_role(Role.ENROLL):
        admin_count = int(role == Role.ADMIN)
        expect(page.locator("#open-collections bdi")).to_have_text(collection)
        open_view(page, "Subjects")
        page.get_by_role("link", name="Eileen").click()
        set_photo(page, hopper)
        get_button(page, "Add to this subject").click()
        expect(page.locator("#add-photo")).to_contain_text("Not enrolled")
        expect(page.locator(".face-grid img")).to_have_count(admin_count)
        for name in ("Enrol anyway", "Delete subject", "Delete face 1", "Save", "Rename"):
            expect(get_button(page, name)).to_have_count(admin_count)
    page.locator("#open-collections").click()
    expect(page.get_by_text("limited to one collection")).to_be_visible()
    expect(page.get_by_label("Collection name")).to_be_hidden()
    assert 403 not in statuses

    service.keys.revoke_key(collection)
    set_photo(page, hopper, "#probe")
    expect(page.locator("#key-status")).to_have_text("That key was refused.")


# Failures of the server


def test_stopped_server_times_out_and_retry_succeeds(
    open_page, console_server, list_subjects, astronaut
):
    page = open_page("enroll", is_isolated=True)
    page.clock.install()
    set_photo(page, astronaut)
    expect(page.locator("#enroll .status")).to_contain_text("Face found")
    os.killpg(console_server.process.pid, signal.SIGSTOP)
    try:
        with page.expect_request("**/enroll"):
            submit_name(page, "Eileen")
        page.clock.fast_forward(25_000)
        expect(get_verdict(page)).to_contain_text("timed out", timeout=10_000)
    finally:
        os.killpg(console_server.process.pid, signal.SIGCONT)
    expect(get_verdict(page)).to_contain_text("Enrolment not confirmed")

    page.context.set_offline(True)
    get_button(page, "Try again").click()
    expect(get_verdict(page)).to_contain_text("cannot be reached")
    page.context.set_offline(False)
    page.route("**/enroll", lambda route: route.fulfill(status=502, body="<h1>Proxy</h1>"), times=1)
    get_button(page, "Try again").click()
    expect(get_verdict(page)).to_contain_text("status 502")
    get_button(page, "Try again").click()
    expect(page.locator("#enroll .subject-card")).to_contain_text("Eileen")
    assert list_subjects() == {"Eileen": 1}


# Keyboard, phones and accessibility


def test_keyboard_alone_operates_gallery(open_page, list_subjects, collection, group_photo):
    page = open_page()

    def press_control(role, name):
        press_by_keyboard(page, page.get_by_role(role, name=name, exact=True))

    press_control("link", "Enrol")
    with page.expect_file_chooser() as chooser:
        press_control("button", "Choose")
    chooser.value.set_files(build_upload(group_photo))
    press_control("button", "Face 2")
    expect(get_button(page, "Face 2")).to_be_focused()
    type_by_keyboard(page, get_name_input(page), "Eileen")
    page.keyboard.press("Enter")
    press_control("link", "Eileen 1 face")
    expect(page.locator("#subject h2")).to_be_focused()

    press_control("button", "Camera")
    expect(page.locator("#subject .status")).to_contain_text("Face the camera")
    page.keyboard.press("Enter")
    expect(page.locator("#subject .status")).to_contain_text("Face found")
    press_control("button", "Add to this subject")
    expect(page.locator("#face-count")).to_have_text("2 faces")
    type_by_keyboard(page, page.get_by_label("Metadata"), '{"team": "Flight"}')
    press_control("button", "Save")
    expect(page.locator("#details")).to_contain_text("Saved")
    type_by_keyboard(page, page.get_by_label("New name"), "Collins")
    page.keyboard.press("Enter")
    expect(page.locator("#subject h2")).to_have_text("Collins")
    assert list_subjects() == {"Collins": 2}

    press_control("button", "Delete subject")
    expect(get_button(page, "Cancel")).to_be_focused()
    page.keyboard.press("Escape")
    expect(get_button(page, "Delete subject")).to_be_focused()
    page.keyboard.press("Enter")
    press_control("button", "Delete")
    expect(page.locator("#subjects")).to_contain_text("Nobody is enrolled")


def test_results_move_no_control_on_phone(open_page, enroll, astronaut, hopper, dark_photo):
    enroll("Eileen", astronaut)
    page = open_page(**PHONE)

    def measure_controls():
        controls = page.locator(f"nav a, {VIEW} :is(.stage, .camera, select, .submit-row > *)")
        return controls.evaluate_all("(all) => all.map((each) => each.getBoundingClientRect())")

    initial_boxes = measure_controls()
    for reference, expected in ((dark_photo, "too dark"), (b"%PDF-", "PDF"), (hopper, "No match")):
        set_pair(page, astronaut, reference)
        expect(get_verdict(page)).to_contain_text(expected)
        assert measure_controls() == initial_boxes

    # Clearing a long result must not scroll the page either.
    expect(page.locator(".maps")).to_be_visible()
    page.evaluate("scrollTo(0, 300)")
    scrolled_boxes = measure_controls()
    set_photo(page, dark_photo, "#reference")
    expect(get_verdict(page)).to_contain_text("too dark")
    assert measure_controls() == scrolled_boxes

    for view, expected in (("Verify", "No match"), ("Enrol", "Not enrolled")):
        open_view(page, view)
        get_name_input(page).fill("Eileen")
        initial_boxes = measure_controls()
        set_photo(page, hopper)
        page.keyboard.press("Enter")
        expect(get_verdict(page)).to_contain_text(expected)
        assert measure_controls() == initial_boxes

    page.get_by_role("link", name="Eileen").click()
    for panel, action, expected in (
        ("Add", "Add to", "Add a photo first"),
        ("Details", "Save", "Saved"),
    ):
        page.get_by_role("radio", name=panel).check()
        button = page.get_by_role("button", name=action)
        button.scroll_into_view_if_needed()
        initial_boxes = measure_controls()
        button.click()
        expect(page.locator(".selected .verdict")).to_contain_text(expected)
        assert measure_controls() == initial_boxes


@pytest.mark.parametrize(
    "options", [PHONE, {"color_scheme": "dark"}], ids=["light-phone", "dark-desktop"]
)
def test_every_view_is_accessible_and_fits(open_page, enroll, collins_retake, group_photo, options):
    long_id = "W" * 200
    enroll(long_id, collins_retake, metadata={"note": "x" * 300})
    page = open_page(**options)

    def check_page(selector):
        expect(page.locator(selector).first).to_be_visible()
        assert_no_overflow(page)
        assert_accessible(page)

    set_pair(page, group_photo, collins_retake)
    get_button(page, "Face 1").click()
    check_page(".maps")
    open_view(page, "Identify")
    set_photo(page, group_photo)
    check_page("#identify .thumbnail img")
    open_view(page, "Verify")
    set_photo(page, collins_retake)
    submit_name(page, long_id)
    check_page("#verify .thumbnail img")
    open_view(page, "Enrol")
    set_photo(page, collins_retake)
    submit_name(page, HTML_ID)
    check_page(".duplicates img")
    open_view(page, "Activity")
    check_page("#audit td")
    open_view(page, "Subjects")
    check_page("#subjects img")
    page.get_by_role("link", name=long_id).click()
    check_page(".face-grid img")
    for radio in page.get_by_role("radio").all()[1:]:
        radio.check()
        check_page(f"#{radio.get_attribute('value')}")
    for name, selector in (
        ("Delete subject", "#confirm-dialog img"),
        (re.compile("^Collection "), "#collection-dialog li"),
        ("Key", "#key-dialog"),
    ):
        get_button(page, name).click()
        check_page(selector)
        page.keyboard.press("Escape")
