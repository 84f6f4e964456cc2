"""The peers, each as the shortest program that does the job. Runs in the peers' environment.

    python peers.py models FOLDER
    python peers.py geodeep|sahi MODEL SOURCE GSD_CM

Their networks have random weights and so find nothing, which spares them all merging.
"""

import os
import sys
from pathlib import Path

os.environ |= {"YOLO_OFFLINE": "true", "YOLO_AUTOINSTALL": "false", "ORT_DISABLE_TELEMETRY": "1"}
sys.modules["openvino_telemetry"] = None
RESOLUTION_CM = 15


def rasters(source):
    return sorted(Path(source).glob("*.tif")) or [Path(source)]


def models(folder):
    import onnx
    import yaml
    from ultralytics import YOLO
    from ultralytics.nn.tasks import yaml_model_load

    os.chdir(folder)
    for name, resolution in (("yolo26n", RESOLUTION_CM), ("yolov8m", 10)):
        # One class, and the raw output that GeoDeep reads.
        design = yaml_model_load(f"{name}.yaml") | {"nc": 1, "end2end": False}
        Path(f"{name}.yaml").write_text(yaml.safe_dump(design))
        network = YOLO(f"{name}.yaml")
        proto = onnx.load(network.export(format="onnx"))
        facts = {"det_type": '"YOLO_v8"', "resolution": str(resolution)}
        onnx.helper.set_model_props(proto, facts | {"class_names": '{"0": "car"}'})
        onnx.save(proto, f"{name}.onnx")
    YOLO("yolo26n.yaml").export(format="openvino")


def geodeep(model, source, _):
    import geodeep

    for path in rasters(source):
        geodeep.run(str(path), model, output_type="geojson", max_threads=os.cpu_count())


def sahi(model, source, gsd_cm):
    import rasterio
    from sahi import AutoDetectionModel
    from sahi.predict import get_sliced_prediction

    detector = AutoDetectionModel.from_pretrained("ultralytics", model_path=model, device="cpu")
    factor = min(float(gsd_cm) / RESOLUTION_CM, 1)
    for path in rasters(source):
        # SAHI knows no ground resolution, so it is handed the image at the right one.
        with rasterio.open(path, num_threads="all_cpus") as raster:
            shape = tuple(round(side * factor) for side in raster.shape)
            image = raster.read([1, 2, 3], out_shape=shape).transpose(1, 2, 0).copy()
        slices = {"slice_height": 640, "slice_width": 640}
        slices |= {"overlap_height_ratio": 0.05, "overlap_width_ratio": 0.05}
        get_sliced_prediction(image, detector, perform_standard_pred=False, verbose=0, **slices)


if __name__ == "__main__":
    {"models": models, "geodeep": geodeep, "sahi": sahi}[sys.argv[1]](*sys.argv[2:])
