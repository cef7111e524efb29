"""Listing a user's photos, the same way for enrolment, evaluation and training."""

from dataclasses import dataclass, field
from pathlib import Path

# Written by file managers and archivers, as are the names that begin with a dot.
_SYSTEM_FILE_NAMES = {
    "__macosx",
    "@eadir",
    "desktop.ini",
    "ehthumbs.db",
    "icon\r",
    "picasa.ini",
    "thumbs.db",
}


def list_entries(directory: Path) -> list[Path]:
    """The sorted entries of `directory`, without hidden and system files."""
    return sorted(
        path
        for path in directory.iterdir()
        if not path.name.startswith(".") and path.name.lower() not in _SYSTEM_FILE_NAMES
    )


@dataclass
class PhotoListing:
    """Accounts for every entry that `list_entries` returns."""

    photos_by_subject: dict[str, list[Path]] = field(default_factory=dict)
    skip_reasons: dict[Path, str] = field(default_factory=dict)

    def add_photo(self, path: Path, subject: str) -> None:
        if path.is_file():
            self.photos_by_subject.setdefault(subject, []).append(path)
        else:
            self.skip_reasons[path] = "It is not a file. Nested directories are not searched."


def list_subject_directories(
    root: Path, loose_file_reason: str = "It is in no subject's directory."
) -> PhotoListing:
    """Each directory in `root` is a subject. A file in `root` gets `loose_file_reason`."""
    listing = PhotoListing()
    for entry in list_entries(root):
        if not entry.is_dir():
            listing.skip_reasons[entry] = loose_file_reason
            continue
        try:
            for path in list_entries(entry):
                listing.add_photo(path, entry.name)
        except OSError as error:
            listing.skip_reasons[entry] = f"The directory cannot be read: {error.strerror}."
    return listing
