"""The "Detect objects" algorithm: its form, and the `geodet detect` command that the form means."""

from __future__ import annotations

import tempfile
from pathlib import Path
from typing import Any

from processing.core.ProcessingConfig import ProcessingConfig
from qgis.core import (
    QgsCoordinateReferenceSystem,
    QgsProcessing,
    QgsProcessingAlgorithm,
    QgsProcessingContext,
    QgsProcessingException,
    QgsProcessingFeedback,
    QgsProcessingLayerPostProcessorInterface,
    QgsProcessingParameterExtent,
    QgsProcessingParameterFile,
    QgsProcessingParameterNumber,
    QgsProcessingParameterRasterLayer,
    QgsProcessingParameterString,
    QgsProcessingParameterVectorDestination,
    QgsProviderRegistry,
    QgsRasterLayer,
    QgsVectorLayer,
)
from qgis.PyQt import sip

from .program import find_program, run_program

PROGRAM_SETTING = "GEODET_PROGRAM"
_HELP = """Finds objects in an orthomosaic and adds them as a styled layer of boxes.
<b>Model</b>: a model file, or the name of a bundled one. Left empty, it is the first bundled \
model that knows the classes; with no classes, that finds cars.
<b>Classes</b>: names with commas between them. Left empty, the model's usual ones.
<b>Extent</b>: only objects that are centred in it are kept.
<b>Ground size of a pixel</b>: for an image that records none.
In an existing GeoPackage, only the layer that is named after the file is replaced."""


class Detect(QgsProcessingAlgorithm):
    def name(self) -> str:
        return "detect"

    def displayName(self) -> str:
        return "Detect objects"

    def shortHelpString(self) -> str:
        return _HELP

    def createInstance(self) -> Detect:
        return Detect()

    def initAlgorithm(self, _: Any = None) -> None:
        number = {"type": QgsProcessingParameterNumber.Double, "optional": True}
        for parameter in (
            QgsProcessingParameterRasterLayer("INPUT", "Imagery"),
            QgsProcessingParameterFile("MODEL", "Model: a name or a file", optional=True),
            QgsProcessingParameterString("CLASSES", "Classes", optional=True),
            QgsProcessingParameterNumber(
                "THRESHOLD", "Lowest confidence", minValue=0.001, maxValue=1, **number
            ),
            QgsProcessingParameterExtent("EXTENT", "Extent", optional=True),
            QgsProcessingParameterNumber(
                "GSD_CM", "Ground size of a pixel, in cm", minValue=0.01, **number
            ),
            QgsProcessingParameterVectorDestination(
                "OUTPUT", "Detections", QgsProcessing.TypeVectorPolygon
            ),
        ):
            self.addParameter(parameter)

    def processAlgorithm(
        self,
        parameters: dict[str, Any],
        context: QgsProcessingContext,
        feedback: QgsProcessingFeedback,
    ) -> dict[str, str]:
        program = find_program(ProcessingConfig.getSetting(PROGRAM_SETTING))
        raster = self.parameterAsRasterLayer(parameters, "INPUT", context)
        if raster is None:
            raise QgsProcessingException(self.invalidRasterError(parameters, "INPUT"))
        output = self.parameterAsOutputLayer(parameters, "OUTPUT", context)
        # A file's first layer is the one that QGIS opens, and it may be the user's own.
        layer = f"{output}|layername={Path(output).stem}" if Path(output).exists() else output
        options = {
            "output": output,
            "model": self.parameterAsFile(parameters, "MODEL", context),
            "classes": self.parameterAsString(parameters, "CLASSES", context),
            "threshold": self.parameterAsString(parameters, "THRESHOLD", context),
            "gsd-cm": self.parameterAsString(parameters, "GSD_CM", context),
            "source-crs": _assigned_crs(raster),
        }
        with tempfile.TemporaryDirectory(prefix="geodet-") as folder:
            if parameters.get("EXTENT"):
                extent = self.parameterAsExtentGeometry(parameters, "EXTENT", context, raster.crs())
                # A CSV has no CRS, so geodet takes it in the imagery's, or in pixels.
                options["aoi"] = str(aoi := Path(folder, "extent.csv"))
                aoi.write_text(f'id,WKT\n1,"{extent.asWkt()}"\n')
            given = [f"--{name}={value}" for name, value in options.items() if value]
            run_program(
                [program, "detect", *given, "--overwrite", "--progress", "--", _source(raster)],
                feedback,
            )
        cancelled = feedback.isCanceled()
        _load_with_style(context, output, None if cancelled else layer)
        return {} if cancelled else {"OUTPUT": layer}


class _StoredStyle(QgsProcessingLayerPostProcessorInterface):
    """Processing opens its results without their default style."""

    def postProcessLayer(self, layer: QgsVectorLayer, *_: object) -> None:
        layer.loadDefaultStyle()
        layer.triggerRepaint()


def _load_with_style(context: QgsProcessingContext, output: str, layer: str | None) -> None:
    """If the user asked for `output` to be opened, have `layer` opened in its place."""
    waiting = context.layersToLoadOnCompletion()
    details = waiting.pop(output, None)
    if details is not None and layer is not None:
        details.setPostProcessor(style := _StoredStyle())
        sip.transferto(style, style)  # QGIS deletes it, after this copy of the details is gone
        waiting[layer] = details
    context.setLayersToLoadOnCompletion(waiting)


def _source(raster: QgsRasterLayer) -> str:
    if raster.providerType() != "gdal":
        raise QgsProcessingException(
            f"{raster.name()} is not a raster file. Save it with Export > Save As, and use that."
        )
    path: str = QgsProviderRegistry.instance().decodeUri("gdal", raster.source())["path"]
    return path.removeprefix("/vsicurl/")


def _assigned_crs(raster: QgsRasterLayer) -> str:
    """The layer's CRS, if it was set in QGIS in place of the file's."""
    crs = raster.crs()
    if not crs.isValid() or crs == raster.dataProvider().crs():
        return ""
    return str(crs.toWkt(QgsCoordinateReferenceSystem.WKT_PREFERRED))
