"""What a labelling tool exported, and which image each of its label files describes."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path, PureWindowsPath

from geodet.errors import InputError
from geodet.labels.dataset import split_named
from geodet.labels.documents import Document
from geodet.labels.images import Reading, split_of
from geodet.sources.folders import images_under

_IMAGE_FOLDERS = ("jpegimages", "images", "image", "imgs", "img")
# Tools write these under the names of the images that they depict.
_DRAWINGS = re.compile(
    r"(annotations)?visuali[sz]ations?|segmentation(class|object)\w*|masks?", re.IGNORECASE
)


@dataclass(frozen=True)
class Export:
    root: Path
    """The folder under which the images are."""
    documents: list[Document]
    """Every file that may hold labels."""
    reading: Reading
    labels: Path | None = None
    """The file or folder of labels, if the user named one."""
    config: Path | None = None
    """The YAML file, if the user named one."""
    class_field: str | None = None

    @cached_property
    def images(self) -> list[Path]:
        return [
            image
            for image in images_under(self.root)
            if not any(map(_DRAWINGS.fullmatch, self._folders(image)))
        ]

    def split(self, label_file: Path, image: Path) -> str | None:
        """The split that the label file's name says, or else the folders of the image."""
        return _split_in_name(label_file) or split_of(image, self.root)

    def listed_images(self, label_file: Path, names: Iterable[str]) -> dict[str, Path]:
        """The images that a file of many images' labels names. Those not found are noted."""
        split = _split_in_name(label_file) or split_of(label_file, self.root)
        claims = defaultdict(list)
        for name in dict.fromkeys(names):
            given = _as_path(name)
            places = (base / given.as_posix() for base in (label_file.parent, self.root))
            exact = next(filter(Path.is_file, places), None)
            images = [exact] if exact else self._by_stem[given.stem]
            found = self._nearest(images, label_file, given, split)
            if len(found) == 1:
                claims[found[0]].append(name)
            else:
                self.reading.note(label_file, f"{_count(found)} named {name!r}; left out")
        images_by_name = {}
        for image, rivals in claims.items():  # a missing north/a.png is not south/a.png
            owner = max(rivals, key=partial(_likeness, image))
            images_by_name[owner] = image
            for name in (name for name in rivals if name != owner):
                self.reading.note(label_file, f"there is no image named {name!r}; left out")
        return images_by_name

    def paired(
        self, documents: Iterable[Document], image_name: Callable[[Document], str] = lambda _: ""
    ) -> list[tuple[Document, Path]]:
        """Files of one image's labels each, with their images. The others are noted.

        A file describes the image of its own name or, if there is none, the one that it names.
        """
        claims = defaultdict(list)
        for document in documents:
            file, given = document.path, _as_path(image_name(document))
            stems = (file.stem, given.stem, given.name)  # some tools leave the suffix out
            images = next(filter(None, (self._by_stem[stem] for stem in stems)), [])
            if not images and (beside := file.parent / given.as_posix()).is_file():
                images = [beside]
            found = self._nearest(images, file, given, split_of(file, self.root))
            if len(found) == 1:
                claims[found[0]].append(document)
            else:
                self.reading.note(file, f"{_count(found)} of this name; left out")
        return [(self._owner(image, rivals), image) for image, rivals in claims.items()]

    def has_image(self, stem: str) -> bool:
        return bool(self._by_stem[stem])

    def _owner(self, image: Path, rivals: list[Document]) -> Document:
        """Of the files that claim an image, the nearest. The others have lost their own."""

        def nearness(document: Document) -> tuple[bool, int]:
            return document.path.stem == image.stem, self._shared_folders(document.path, image)

        best, *others = sorted(rivals, key=nearness, reverse=True)
        if others and nearness(others[0]) == nearness(best):
            raise InputError(
                f"Both {best.path} and {others[0].path} label {image}. "
                "Remove one, or name the right folder with $labels.",
                "labels",
            )
        for other in others:
            self.reading.note(other.path, f"its image is labelled by {best.path}; left out")
        return best

    def _nearest(
        self, images: list[Path], label_file: Path, given: PureWindowsPath, split: str | None
    ) -> list[Path]:
        """Those of some images of one name that fit a label file best."""
        if len(images) < 2:
            return images

        def fit(image: Path) -> tuple[int, ...]:
            same_folders, same_name = _likeness(image, str(given))
            return (
                split is not None and split_of(image, self.root) == split,
                same_folders,
                self._shared_folders(label_file, image),
                image.parent == label_file.parent,
                any(folder.lower() in _IMAGE_FOLDERS for folder in self._folders(image)),
                same_name,
            )

        fits = list(map(fit, images))
        best = max(fits)
        return [image for image, each in zip(images, fits, strict=True) if each == best]

    def _shared_folders(self, label_file: Path, image: Path) -> int:
        return len(set(self._folders(label_file)) & set(self._folders(image)))

    def _folders(self, file: Path) -> tuple[str, ...]:
        """Those from the root, or the folder of labels, down to a file."""
        for base in (self.root, self.labels):
            if base and file.parent.parts[: len(base.parts)] == base.parts:
                return file.parent.parts[len(base.parts) :]
        return ()

    @cached_property
    def _by_stem(self) -> dict[str, list[Path]]:
        by_stem = defaultdict(list)
        for image in self.images:
            by_stem[image.stem].append(image)
        return by_stem


def _as_path(name: str) -> PureWindowsPath:
    return PureWindowsPath(name.strip())  # reads both kinds of slash


def _likeness(image: Path, name: str) -> tuple[int, bool]:
    """How many of the last folders in a name are the image's, and whether the file name is."""
    given = _as_path(name)
    tails = zip(image.parent.parts[::-1], given.parent.parts[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], tails))), image.name == given.name


def _split_in_name(file: Path) -> str | None:
    return next(filter(None, map(split_named, re.split(r"[\W_]+", file.stem))), None)


def _count(images: list[Path]) -> str:
    return f"there are {len(images)} images" if images else "there is no image"
