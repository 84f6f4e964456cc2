"""Label formats that are known but not read, and what to export instead."""

import re
from collections.abc import Callable
from typing import NamedTuple

from geodet.errors import InputError
from geodet.labels.documents import Document

_NUMBER = r"-?\d+(\.\d*)?"
_CONVERT = "Convert it to COCO, YOLO or Pascal VOC."


class Refused(NamedTuple):
    name: str
    recognises: Callable[[Document], bool]
    remedy: str = _CONVERT


def _keys(*choices: str) -> Callable[[Document], bool]:
    """JSON with all the keys of any one choice."""
    return lambda document: any(document.has_keys(*keys.split()) for keys in choices)


def _first_line(suffix: str, pattern: str) -> Callable[[Document], bool]:
    return lambda document: any(re.match(pattern, line) for line in document.head(suffix)[:1])


def _tags(root: str, child: str = "*") -> Callable[[Document], bool]:
    return lambda document: document.xml.tag == root and document.xml.find(child) is not None


def _is_via(document: Document) -> bool:
    if _keys("_via_img_metadata", "project file metadata")(document):
        return True
    entries = document.json.values() if isinstance(document.json, dict) else []
    return any(isinstance(each, dict) and {"filename", "regions"} <= set(each) for each in entries)


def _is_createml(document: Document) -> bool:
    return _keys("image annotations", "imagefilename annotation")(document)


_LABEL_STUDIO = "Export COCO, or YOLOv8 OBB for rotated boxes, from Label Studio."
_VIA = "Export the annotations as COCO from VIA."

REFUSED = (
    Refused(
        "Label Studio JSON",
        _keys("data annotations", "data completions", "annotation_id annotator", "task result"),
        _LABEL_STUDIO,
    ),
    Refused("Label Studio CSV", _first_line(".csv", r".*annotation_id.*annotator"), _LABEL_STUDIO),
    Refused("CVAT for video", _tags("annotations", "track"), "Export CVAT for images instead."),
    Refused("VIA JSON", _is_via, _VIA),
    Refused("VIA CSV", _first_line(".csv", r".*region_shape_attributes"), _VIA),
    Refused("Supervisely JSON", _keys("size objects"), "Export COCO from Supervisely."),
    Refused("CreateML JSON", _is_createml, "Export COCO, YOLO or Pascal VOC instead."),
    Refused("Datumaro JSON", _keys("categories items"), "Export COCO instead."),
    Refused("VoTT JSON", _keys("asset regions", "assets tags"), "Export Pascal VOC from VoTT."),
    Refused("Darwin JSON", _keys("item annotations"), "Export COCO from V7."),
    Refused("COCO results", _keys("image_id bbox score"), "Give the COCO file of labels."),
    Refused("LabelMe XML", _tags("annotation", "imagesize"), "Export COCO or Pascal VOC instead."),
    Refused("FAIR1M XML", _tags("annotation", "objects"), "Convert it to DOTA."),
    Refused("HRSC2016 XML", _tags("HRSC_Image"), "Convert it to DOTA."),
    Refused(
        "an ArcGIS export of another kind than Pascal VOC",
        lambda document: document.suffix == ".emd",
        "Export the training data with the metadata format PASCAL Visual Object Classes.",
    ),
    Refused("VisDrone text", _first_line(".txt", rf"({_NUMBER},\s*){{7}}{_NUMBER},?$")),
    Refused(
        "MOT or VisDrone video text", _first_line(".txt", rf"({_NUMBER},\s*){{8,9}}{_NUMBER}$")
    ),
    Refused("KITTI text", _first_line(".txt", rf"\S+(\s+{_NUMBER}){{14,15}}$")),
    Refused("Keras YOLO text", _first_line(".txt", r".+\.\w{3,4}( \d+(,\d+){4})+$")),
    Refused("Open Images CSV", _first_line(".csv", r"ImageID,.*LabelName")),
    Refused(
        "RetinaNet CSV",
        _first_line(".csv", rf"[^,]+\.\w{{3,4}}(,{_NUMBER}){{4}},[^,]+$"),
        "Add the first line image_path,xmin,ymin,xmax,ymax,label.",
    ),
    Refused(
        "TFRecord",
        lambda document: bool(re.search(r"\.(tfrecords?|record)\b", document.path.name)),
        "Export COCO, YOLO or Pascal VOC instead.",
    ),
    Refused(
        "a segmentation mask",
        lambda document: document.path.parent.name.lower() in ("segmentationclass", "masks"),
        "Export the objects as COCO instead.",
    ),
)


def refuse_known(documents: list[Document]) -> None:
    """Raise an `InputError` that names the format, if any of the files is in one of these."""
    for name, recognises, remedy in REFUSED:
        if document := next(filter(recognises, documents), None):
            raise InputError(f"{document.path} is {name}, which geodet does not read. {remedy}")
